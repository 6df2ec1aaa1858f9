#include "stacks.h"

#include "common/runtime/walk.h"
#include "symbolizer/runtimes/runtimes.h"
#include "symbolizer/runtimes/walk-read.h"

enum { SCANNED_WORDS = 256 };

typedef struct Printer {
    const Runtime *runtime;
    void *reader;
    RuntimeProcess process;
    WalkPlan plan;
    RuntimeCatalog names;
    Buffer *out;
} Printer;

static void print_location(Printer *printer, int position, bool is_entry)
{
    if (position < 0) {
        buffer_append_text(printer->out, NAME_UNKNOWN "\n");
        return;
    }
    const Catalog *catalog = printer->names.catalog;
    const Location *location = &catalog->locations.items[position];
    const Inlined *inlined = catalog_inlined(catalog, location);
    for (size_t i = 0; i < location->inlined_count; i++)
        buffer_printf(printer->out, "%s\t%s\t%u\t0\tinlined\n",
                      catalog_text(catalog, inlined[i].name),
                      catalog_text(catalog, inlined[i].file), inlined[i].line);

    const Symbol *symbol = &catalog->symbols.items[location->symbol];
    buffer_printf(printer->out, "%s\t%s\t%u\t%u\t%s\n", catalog_text(catalog, symbol->name),
                  catalog_text(catalog, symbol->file), location->line, symbol->line,
                  is_entry ? "entry" : "");
}

static void print_walk(Printer *printer, const StoppedThread *stopped, bool is_main)
{
    WalkThread thread = {
        .memory = printer->process.memory,
        .instruction_pointer = stopped->instruction_pointer,
        .stack_pointer = stopped->stack_pointer,
        .frame_pointer = stopped->frame_pointer,
        .link = stopped->link,
        .dispatch = {stopped->dispatch[0], stopped->dispatch[1]},
        .thread_pointer = stopped->thread_pointer,
        .tid = (uint32_t)stopped->tid,
        .is_main = is_main,
    };
    ScriptWalk walk;
    memset(&walk, 0, sizeof(walk));
    WalkStep step = WALK_NOTHING;
    for (size_t i = 0; i < WALK_MAX_STEPS && step != WALK_DONE && step != WALK_FAILED; i++) {
        ScriptFrame frame = {0};
        step = walk_step(&printer->plan, &thread, &walk, &frame);
        if (step == WALK_FRAME)
            print_location(printer,
                           printer->runtime->name_frame(printer->reader, &printer->process,
                                                        &frame.key, &printer->names),
                           frame.stack_address != 0);
    }
    if (step != WALK_DONE)
        buffer_append_text(printer->out, "[cut]\n");
}

static void print_code(Printer *printer, uint64_t runtime_address, bool in_call)
{
    const Runtime *runtime = printer->runtime;
    JitTime time = {0};
    UnwindRule rule;
    if (runtime->find_rule)
        runtime->find_rule(printer->reader, &printer->process, runtime_address, in_call, &time,
                           &rule);
    int position = runtime->name_code(printer->reader, &printer->process, runtime_address, &time,
                                      &printer->names);
    if (position >= 0)
        print_location(printer, position, false);
}

static void print_scan(Printer *printer, const StoppedThread *thread)
{
    print_code(printer, thread->instruction_pointer, false);
    for (size_t i = 0; i < SCANNED_WORDS; i++) {
        uint64_t word = runtime_memory_word(printer->process.memory,
                                            thread->stack_pointer + i * sizeof(uint64_t));
        print_code(printer, word - 1, true);
    }
}

int stacks_print(const StoppedProcess *process, Buffer *out, Error *error)
{
    const Runtime *runtime = runtimes_recognize(process->file);
    if (!runtime)
        return ERROR(error, -ENOENT, "the file is no runtime's");

    CLEANUP(runtime_memory_freep) RuntimeMemory *memory = NULL;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    TRY(runtime_memory_new(&memory, process->copy, process->context));
    int module = TRY(catalog_add_module(&catalog, language_module(runtime->language), ""));
    Printer printer = {
        .runtime = runtime,
        .process = {.memory = memory, .load_bias = process->load_bias},
        .names = {.catalog = &catalog, .module = (uint32_t)module},
        .out = out,
    };
    TRY(runtime->reader_new(&printer.reader, process->file, &printer.process, &printer.plan,
                            error));

    for (size_t i = 0; i < process->thread_count; i++) {
        buffer_append_text(out, "thread\n");
        if (printer.plan.kind != WALK_KIND_NONE)
            print_walk(&printer, &process->threads[i], i == 0);
        else if (runtime->name_code)
            print_scan(&printer, &process->threads[i]);
    }
    runtime->reader_free(printer.reader);
    return buffer_status(out);
}

#include "stacks.h"

#include "common/runtime/bytecode-address.h"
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

static void print_code(Printer *printer, uint64_t runtime_address)
{
    int position = printer->runtime->name_code(printer->reader, &printer->process, runtime_address,
                                               &(JitTime){0}, &printer->names);
    if (position >= 0)
        print_location(printer, position, false);
}

static UnwindRule print_rule(Printer *printer, uint64_t runtime_address, bool in_call)
{
    UnwindRule rule;
    if (!printer->runtime->find_rule ||
        printer->runtime->find_rule(printer->reader, &printer->process, runtime_address, in_call,
                                    &(JitTime){0}, &rule) < 0)
        return (UnwindRule){0};
    buffer_printf(printer->out, "rule\t%u\t%d\t%u\n", rule.kind,
                  rule.kind == UNWIND_CFA ? rule.cfa_offset : 0, rule.flags);
    return rule;
}

static uint64_t read_word(const Printer *printer, uint64_t origin, int64_t index)
{
    return runtime_memory_word(printer->process.memory,
                               origin + (uint64_t)index * sizeof(uint64_t));
}

/* A return address into the interpreter follows the frame pointer of the frame that it resumes. */
static void print_scan(Printer *printer, const StoppedThread *thread)
{
    print_rule(printer, thread->instruction_pointer, false);
    print_code(printer, thread->instruction_pointer);
    for (int64_t i = 0; i < SCANNED_WORDS; i++) {
        uint64_t address = read_word(printer, thread->stack_pointer, i) - 1;
        UnwindRule rule = print_rule(printer, address, true);
        if (rule.kind == UNWIND_HOTSPOT) {
            uint64_t frame = read_word(printer, thread->stack_pointer, i - 1);
            address = bytecode_address(read_word(printer, frame, rule.method.value),
                                       read_word(printer, frame, rule.bytecode.value));
        }
        print_code(printer, address);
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

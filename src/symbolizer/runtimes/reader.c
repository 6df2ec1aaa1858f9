#include "symbolizer/runtimes/reader.h"

#include "symbolizer/runtimes/runtimes.h"

/* A real runtime takes a hundredth of this. Other processes' names wait meanwhile. */
#define CPU_BUDGET_NS (500 * NS_PER_MS)

/* A mapping starts at a page's start, which may lie before the segment that it holds. */
static int find_load_bias(const ElfFile *file, const RuntimeMapping *mapping, uint64_t *out)
{
    uint64_t end_offset = mapping->file_offset + mapping->end - mapping->start;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset < end_offset &&
            mapping->file_offset < segment.p_offset + segment.p_filesz) {
            *out = (mapping->start - mapping->file_offset) - (segment.p_vaddr - segment.p_offset);
            return 0;
        }
    return -ENOEXEC;
}

int runtime_reader_new(RuntimeReader **out, const ElfFile *file, const RuntimeMapping *mapping,
                       RuntimeMemory *memory, Error *error)
{
    AUTO_FREE RuntimeReader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    reader->runtime = runtimes_recognize(file);
    if (!reader->runtime || find_load_bias(file, mapping, &reader->load_bias) < 0)
        return ERROR(error, -ENOTSUP, "its runtime is not mapped as a loader would map it");
    if (elf_file_is_32_bit(file))
        return ERROR(error, -ENOTSUP, "its runtime is a 32-bit one");

    RuntimeProcess process = {memory, reader->load_bias};
    int r = reader->runtime->reader_new(&reader->state, file, &process, &reader->plan, error);
    /* What it made of memory that could not be read says nothing about the runtime. */
    if (r < 0)
        return runtime_memory_failure(memory) ?: r;
    *out = TAKE(reader);
    return 0;
}

int runtime_reader_copy(RuntimeReader **out, const RuntimeReader *model, const ElfFile *file,
                        const RuntimeMapping *mapping)
{
    AUTO_FREE RuntimeReader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    reader->runtime = model->runtime;
    TRY(find_load_bias(file, mapping, &reader->load_bias));
    TRY(model->runtime->reader_copy(&reader->state, model->state, reader->load_bias,
                                    &reader->plan));
    *out = TAKE(reader);
    return 0;
}

void runtime_reader_free(RuntimeReader *reader)
{
    reader->runtime->reader_free(reader->state);
    VEC_DEINIT(&reader->pages_for_rules);
    VEC_DEINIT(&reader->pages_for_names);
    free(reader);
}

size_t runtime_reader_bytes(const RuntimeReader *reader)
{
    return sizeof(*reader) + VEC_BYTES(&reader->pages_for_rules) +
           VEC_BYTES(&reader->pages_for_names) + reader->runtime->reader_bytes(reader->state);
}

RuntimeReading runtime_reading_begin(RuntimeReader *reader, RuntimeMemory *memory)
{
    return (RuntimeReading){reader, memory, monotonic_ns(), clock_ns(CLOCK_THREAD_CPUTIME_ID)};
}

/* The second clock takes a system call, and cannot be ahead of the first. */
bool runtime_reading_has_spent(const RuntimeReading *reading, uint64_t cpu_ns)
{
    return monotonic_ns() - reading->begun_ns > cpu_ns &&
           clock_ns(CLOCK_THREAD_CPUTIME_ID) - reading->begun_cpu_ns > cpu_ns;
}

/* A process that has ended is no failure, as a reader may still know some of its functions. */
static int checked_result(const RuntimeReading *reading, int result)
{
    int failure = runtime_memory_failure(reading->memory);
    if (failure != 0 && failure != -ESRCH)
        return failure == -E2BIG ? failure : -ETIMEDOUT;
    if (runtime_reading_has_spent(reading, CPU_BUDGET_NS))
        return -E2BIG;
    return result >= 0 || result == -ENOMEM ? result : -ENOENT;
}

static RuntimeProcess process_of(const RuntimeReading *reading)
{
    return (RuntimeProcess){reading->memory, reading->reader->load_bias};
}

static int begin_names(const Runtime *runtime, Catalog *catalog, RuntimeCatalog *out)
{
    out->catalog = catalog;
    out->module = TRY(catalog_add_module(catalog, language_module(runtime->language), NULL));
    return 0;
}

int runtime_reading_name_frame(const RuntimeReading *reading, const ScriptKey *key,
                               Catalog *catalog)
{
    const RuntimeReader *reader = reading->reader;
    if (!reader || !reader->runtime->name_frame)
        return -ENOENT;
    RuntimeProcess process = process_of(reading);
    RuntimeCatalog names;
    TRY(begin_names(reader->runtime, catalog, &names));
    return checked_result(reading,
                          reader->runtime->name_frame(reader->state, &process, key, &names));
}

int runtime_reading_name_code(const RuntimeReading *reading, uint64_t runtime_address,
                              const JitTime *time, Catalog *catalog)
{
    const RuntimeReader *reader = reading->reader;
    if (!reader || !reader->runtime->name_code)
        return -ENOENT;
    RuntimeProcess process = process_of(reading);
    RuntimeCatalog names;
    TRY(begin_names(reader->runtime, catalog, &names));
    return checked_result(reading, reader->runtime->name_code(reader->state, &process,
                                                              runtime_address, time, &names));
}

int runtime_reading_find_rule(const RuntimeReading *reading, uint64_t runtime_address, bool in_call,
                              const JitTime *time, UnwindRule *out)
{
    const RuntimeReader *reader = reading->reader;
    if (!reader || !reader->runtime->find_rule)
        return -ENOENT;
    RuntimeProcess process = process_of(reading);
    return checked_result(reading, reader->runtime->find_rule(reader->state, &process,
                                                              runtime_address, in_call, time, out));
}

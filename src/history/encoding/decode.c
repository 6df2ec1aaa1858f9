/* Turns rows into a profile. Each position is checked as it is read, and the sums at the end. */
#include "history/encoding/blob.h"
#include "history/encoding/check.h"
#include "history/encoding/layouts.h"

typedef struct DecodedSymbol {
    uint32_t first_location, locations; /* rows */
} DecodedSymbol;

typedef struct DecodedThread {
    uint32_t position;
    uint32_t first_second;
    StringId cgroup; /* of its last entry */
} DecodedThread;

typedef struct Decoder {
    Profile *profile;
    uint32_t skipped_kinds;
    bool drops_code; /* symbols, locations and stacks are checked, but not kept */
    SampleKind kind; /* whose sections are being read */
    SectionReader sections[SAMPLE_KINDS][SECTION_TYPES];
    SectionType last_read; /* for the message */

    /* By row. Rows that say the same become one position in the profile. */
    VEC(DecodedSymbol) symbols;
    VEC(DecodedThread) threads;
    U32Vec locations, stacks, processes;

    VEC(Caller) callers; /* by the row of a location, and one for the root */
    U32Vec path;         /* the rows of the last stack's locations, outermost first */
    size_t total_frames; /* of all stacks */
    uint64_t period;     /* see count_pack() */
} Decoder;

static void decoder_deinit(Decoder *decoder)
{
    for (size_t kind = 0; kind < SAMPLE_KINDS; kind++)
        for (size_t i = 0; i < SECTION_TYPES; i++)
            section_reader_deinit(&decoder->sections[kind][i]);
    VEC_DEINIT(&decoder->symbols);
    VEC_DEINIT(&decoder->threads);
    VEC_DEINIT(&decoder->locations);
    VEC_DEINIT(&decoder->stacks);
    VEC_DEINIT(&decoder->processes);
    VEC_DEINIT(&decoder->callers);
    VEC_DEINIT(&decoder->path);
}

static int require(bool condition)
{
    return condition ? 0 : -EBADMSG;
}

static ALWAYS_INLINE int get(Decoder *decoder, SectionType type, void *row)
{
    decoder->last_read = type;
    return section_get_row(&decoder->sections[decoder->kind][type], &section_layouts[type], row);
}

static size_t rows_left(const Decoder *decoder, SectionType type)
{
    return decoder->sections[decoder->kind][type].rows_left;
}

static bool skips(const Decoder *decoder, SampleKind kind)
{
    return decoder->skipped_kinds >> kind & 1;
}

static bool is_event_of_kind(const Decoder *decoder, uint32_t event)
{
    return event < decoder->profile->events.count &&
           decoder->profile->events.items[event].kind == decoder->kind;
}

static int remember(U32Vec *positions, int position)
{
    return position < 0 ? position : VEC_PUSH(positions, (uint32_t)position);
}

/* Turns a row into its position in the profile. */
static int translate(const U32Vec *positions, uint32_t *row)
{
    if (*row >= positions->count)
        return -EBADMSG;
    *row = positions->items[*row];
    return 0;
}

static int get_source(Decoder *decoder)
{
    Source source = {0};
    TRY(get(decoder, SECTION_SOURCES, &source));
    return VEC_PUSH(&decoder->profile->sources, source);
}

static int get_label(Decoder *decoder)
{
    Label label = {0};
    TRY(get(decoder, SECTION_LABELS, &label));
    TRY(require(label.source < decoder->profile->sources.count));
    return VEC_PUSH(&decoder->profile->labels, label);
}

static int get_event(Decoder *decoder)
{
    ProfileEvent event = {0};
    TRY(get(decoder, SECTION_EVENTS, &event));
    int position = (int)decoder->profile->events.count;
    return require(position < BLOB_EVENTS_MAX && event.kind <= SAMPLE_WAITING &&
                   TRY(profile_add_event(decoder->profile, &event)) == position);
}

static int get_cpu(Decoder *decoder)
{
    Profile *profile = decoder->profile;
    CpuCount cpu = {0};
    TRY(get(decoder, SECTION_CPUS, &cpu));
    TRY(require(cpu.event < profile->events.count && cpu.source < profile->sources.count &&
                (int32_t)cpu.cpu >= CPU_ANY));
    if (skips(decoder, profile->events.items[cpu.event].kind))
        cpu.samples = cpu.lost = cpu.throttled = 0;
    return profile_add_cpu(profile, &cpu);
}

static int get_loss(Decoder *decoder)
{
    Profile *profile = decoder->profile;
    Loss loss = {0};
    TRY(get(decoder, SECTION_LOSSES, &loss));
    TRY(require(is_event_of_kind(decoder, loss.key.event) &&
                loss.key.source < profile->sources.count && loss.key.idle <= 1));
    return profile_add_loss(profile, &loss);
}

/* `location` holds the symbol, and the offset of the location before. */
static int get_location(Decoder *decoder, Location *location)
{
    uint64_t previous_offset = location->offset;
    TRY(get(decoder, SECTION_LOCATIONS, location));
    TRY(require(location->inlined_count <= INLINED_MAX));
    location->offset += previous_offset;

    Inlined inlined[INLINED_MAX];
    for (uint32_t i = 0; i < location->inlined_count; i++)
        TRY(get(decoder, SECTION_INLINED, &inlined[i]));
    TRY(VEC_PUSH(&decoder->callers, (Caller){.symbol = (uint32_t)decoder->symbols.count - 1}));
    if (decoder->drops_code)
        return remember(&decoder->locations, 0);
    return remember(&decoder->locations,
                    catalog_add_location(&decoder->profile->catalog, location, inlined));
}

static int add_symbol(Profile *profile, SymbolRow *row)
{
    if (row->named_by_address)
        row->symbol.name = TRY(
            profile_add_text(profile, catalog_name_address(&profile->catalog, &row->symbol).text));
    return catalog_add_symbol(&profile->catalog, &row->symbol);
}

static int get_symbol(Decoder *decoder, uint32_t module)
{
    SymbolRow row = {.symbol.module = module};
    TRY(get(decoder, SECTION_SYMBOLS, &row));
    TRY(VEC_PUSH(&decoder->symbols,
                 (DecodedSymbol){(uint32_t)decoder->locations.count, row.locations}));
    Location location = {0};
    if (!decoder->drops_code)
        location.symbol = TRY(add_symbol(decoder->profile, &row));
    for (uint32_t i = 0; i < row.locations; i++)
        TRY(get_location(decoder, &location));
    return 0;
}

static int get_module(Decoder *decoder)
{
    Catalog *catalog = &decoder->profile->catalog;
    ModuleRow row = {0};
    TRY(get(decoder, SECTION_MODULES, &row));
    int module = TRY(catalog_add_module(catalog, catalog_text(catalog, row.module.name),
                                        catalog_text(catalog, row.module.build_id)));
    if (row.module.runtime < LANGUAGE_COUNT)
        catalog_mark_runtime(catalog, module, row.module.runtime);
    for (uint32_t i = 0; i < row.symbols; i++)
        TRY(get_symbol(decoder, module));
    return 0;
}

/* Adds a frame to the path. */
static int get_frame(Decoder *decoder)
{
    FrameRow row = {0};
    TRY(get(decoder, SECTION_FRAMES, &row));
    U32Vec *path = &decoder->path;
    size_t root = decoder->locations.count;
    Caller *caller = &decoder->callers.items[path->count > 0 ? path->items[path->count - 1] : root];
    uint64_t callee = row.callee > 0 ? caller->symbol + unzigzag(row.callee - 1) : caller->callee;
    TRY(require(callee < decoder->symbols.count));
    caller->callee = (uint32_t)callee;
    const DecodedSymbol *symbol = &decoder->symbols.items[callee];
    TRY(require(row.location < symbol->locations));
    return VEC_PUSH(path, symbol->first_location + row.location);
}

static int get_stacks(Decoder *decoder)
{
    U32Vec *path = &decoder->path;
    AUTO_VEC U32Vec frames = {0};
    while (rows_left(decoder, SECTION_STACKS) > 0) {
        StackRow row = {0};
        TRY(get(decoder, SECTION_STACKS, &row));
        TRY(require(row.dropped <= path->count));
        path->count -= row.dropped;
        for (uint32_t i = 0; i < row.added; i++)
            TRY(get_frame(decoder));
        decoder->total_frames += path->count;
        TRY(require(path->count > 0 && decoder->total_frames <= BLOB_FRAMES_MAX));
        if (decoder->drops_code) {
            TRY(remember(&decoder->stacks, (int)decoder->stacks.count));
            continue;
        }

        TRY(VEC_EXTEND(&frames, path->count));
        for (size_t i = 0; i < path->count; i++)
            frames.items[i] = decoder->locations.items[path->items[path->count - 1 - i]];
        TRY(remember(&decoder->stacks, profile_add_stack(decoder->profile, frames.items,
                                                         path->count, row.truncated)));
    }
    return 0;
}

static int get_process(Decoder *decoder)
{
    Process process = {0};
    TRY(get(decoder, SECTION_PROCESSES, &process));
    TRY(require(process.source < decoder->profile->sources.count));
    return remember(&decoder->processes, profile_add_process(decoder->profile, &process));
}

static int get_thread(Decoder *decoder)
{
    ThreadRow row = {0};
    TRY(get(decoder, SECTION_THREADS, &row));
    TRY(translate(&decoder->processes, &row.thread.process));
    const Process *process = &decoder->profile->processes.items[row.thread.process];
    row.thread.tid += process->pid;
    if (row.named_as_process)
        row.thread.name = process->name;
    uint32_t position = TRY(profile_add_thread(decoder->profile, &row.thread));
    return VEC_PUSH(&decoder->threads, (DecodedThread){position, row.first_second, 0});
}

static int get_buckets(Decoder *decoder, uint32_t entry, uint32_t count, uint32_t second)
{
    uint64_t period = decoder->period;
    for (uint32_t i = 0; i < count; i++) {
        TimeBucket row = {0};
        TRY(get(decoder, SECTION_BUCKETS, &row));
        second += row.second;
        TRY(VEC_PUSH(&decoder->profile->buckets,
                     (TimeBucket){entry, second, count_unpack(row.count, &period)}));
    }
    return 0;
}

static int get_wait(Decoder *decoder, WaitRow *row)
{
    return decoder->kind == SAMPLE_WAITING ? get(decoder, SECTION_WAITS, row) : 0;
}

static int get_entry(Decoder *decoder)
{
    WaitRow wait = {0};
    TRY(get_wait(decoder, &wait));
    EntryRow row = {.key.wait = wait.wait, .key.on = wait.on};
    TRY(get(decoder, SECTION_ENTRIES, &row));
    TRY(require(row.key.thread < decoder->threads.count &&
                is_event_of_kind(decoder, row.key.event) && row.key.cpu >= CPU_ANY));
    TRY(translate(&decoder->stacks, &row.key.stack));
    DecodedThread *thread = &decoder->threads.items[row.key.thread];
    if (row.moved)
        thread->cgroup = row.key.cgroup;
    row.key.cgroup = thread->cgroup;
    row.key.thread = thread->position;

    Count count = count_unpack(row.count, &decoder->period);
    int entry = TRY(profile_add_entry(decoder->profile, &row.key, count));
    return get_buckets(decoder, entry, row.buckets, thread->first_second);
}

static int get_cumulative(Decoder *decoder)
{
    WaitRow wait = {0};
    TRY(get_wait(decoder, &wait));
    Cumulative row = {.wait = wait.wait};
    TRY(get(decoder, SECTION_CUMULATIVE, &row));
    TRY(require(row.thread < decoder->threads.count && is_event_of_kind(decoder, row.event)));
    TRY(translate(&decoder->locations, &row.location));
    row.thread = decoder->threads.items[row.thread].position;
    row.count = count_unpack(row.count, &decoder->period);
    return VEC_PUSH(&decoder->profile->cumulative, row);
}

static int get_all(Decoder *decoder, SectionType type, int (*get_one)(Decoder *))
{
    while (rows_left(decoder, type) > 0)
        TRY(get_one(decoder));
    return 0;
}

static int get_usage(Decoder *decoder)
{
    for (uint64_t memory = 0; rows_left(decoder, SECTION_USAGE) > 0;) {
        UsageRow row = {0};
        TRY(get(decoder, SECTION_USAGE, &row));
        TRY(get(decoder, SECTION_USAGE_VALUES, &row.usage));
        Usage usage = usage_unpack(&row, &memory);
        if (usage.scope == USAGE_OF_PROCESS)
            TRY(translate(&decoder->processes, &usage.process));
        TRY(VEC_PUSH(&decoder->profile->usage, usage));
    }
    return 0;
}

static int get_header(Decoder *decoder)
{
    TRY(get(decoder, SECTION_SPAN, decoder->profile));
    TRY(get_all(decoder, SECTION_SOURCES, get_source));
    TRY(get_all(decoder, SECTION_LABELS, get_label));
    TRY(get_all(decoder, SECTION_EVENTS, get_event));
    return get_all(decoder, SECTION_CPUS, get_cpu);
}

/* Here and below, reserving saves copying the largest arrays as they grow. */
static int get_code(Decoder *decoder)
{
    Catalog *catalog = &decoder->profile->catalog;
    TRY(VEC_RESERVE(&catalog->symbols, rows_left(decoder, SECTION_SYMBOLS)));
    TRY(VEC_RESERVE(&catalog->locations, rows_left(decoder, SECTION_LOCATIONS)));
    TRY(get_all(decoder, SECTION_MODULES, get_module));
    return VEC_PUSH(&decoder->callers, (Caller){0});
}

static int get_samples(Decoder *decoder)
{
    Profile *profile = decoder->profile;
    TRY(VEC_RESERVE(&profile->entries, rows_left(decoder, SECTION_ENTRIES)));
    TRY(VEC_RESERVE(&profile->buckets, rows_left(decoder, SECTION_BUCKETS)));
    TRY(VEC_RESERVE(&profile->cumulative, rows_left(decoder, SECTION_CUMULATIVE)));
    decoder->period = 0;
    VEC_FOREACH (thread, &decoder->threads)
        thread->cgroup = 0;
    TRY(get_all(decoder, SECTION_LOSSES, get_loss));
    TRY(get_all(decoder, SECTION_ENTRIES, get_entry));
    return get_all(decoder, SECTION_CUMULATIVE, get_cumulative);
}

static int get_body(Decoder *decoder)
{
    TRY(get_all(decoder, SECTION_PROCESSES, get_process));
    TRY(get_usage(decoder));
    if (skips(decoder, SAMPLE_ON_CPU) && skips(decoder, SAMPLE_WAITING))
        return 0;

    TRY(get_all(decoder, SECTION_THREADS, get_thread));
    TRY(get_code(decoder));
    TRY(get_stacks(decoder)); /* waits may have them too */
    if (!skips(decoder, SAMPLE_ON_CPU))
        TRY(get_samples(decoder));
    if (skips(decoder, SAMPLE_WAITING))
        return 0;

    decoder->kind = SAMPLE_WAITING;
    TRY(get_stacks(decoder));
    return get_samples(decoder);
}

static int open_section(Decoder *decoder, uint32_t stored_type, Cursor record)
{
    uint32_t kind = stored_type / SECTION_OF_WAITING, type = stored_type % SECTION_OF_WAITING;
    if (kind >= SAMPLE_KINDS || type >= SECTION_TYPES)
        return 0;
    SectionReader *section = &decoder->sections[kind][type];
    TRY(section_reader_init(section, &decoder->profile->catalog.strings, record));
    return require(section->rows_left <= BLOB_ROWS_MAX);
}

static int find_sections(Decoder *decoder, const Buffer *columns, Error *error)
{
    Cursor in = cursor_of(columns->data, columns->size);
    int version = format_read_version(&in);
    if (version > BLOB_VERSION)
        return ERROR(error, -EPROTONOSUPPORT,
                     "it has blob version %d, and this perfsnap reads %d; upgrade perfsnap",
                     version, BLOB_VERSION);
    if (version < 0 || columns->size > BLOB_COLUMNS_MAX_BYTES)
        return ERROR(error, -EBADMSG, "it is no blob of the history");

    while (in.left > 0) {
        Cursor record;
        int type = tlv_read(&in, &record);
        if (type < 0 || open_section(decoder, type, record) < 0)
            return ERROR(error, -EBADMSG, "a section of a blob is damaged");
    }
    return 0;
}

static int explain(const Decoder *decoder, int result, Error *error)
{
    if (result != -EBADMSG)
        return result;
    return ERROR(error, result, "the section of a blob's %s is damaged",
                 section_layouts[decoder->last_read].name);
}

static int decode(Decoder *decoder, const Buffer *columns, Error *error)
{
    TRY(find_sections(decoder, columns, error));
    TRY(explain(decoder, get_header(decoder), error));
    TRY(check_header(decoder->profile, error));
    TRY(explain(decoder, get_body(decoder), error));
    return check_samples(decoder->profile, error);
}

int blob_decode_without(const Buffer *columns, uint32_t kinds, Profile *profile, Error *error)
{
    CLEANUP(decoder_deinit) Decoder decoder = {.profile = profile, .skipped_kinds = kinds};
    return decode(&decoder, columns, error);
}

int blob_check(const Buffer *columns, Profile *profile, Error *error)
{
    CLEANUP(decoder_deinit) Decoder decoder = {.profile = profile, .drops_code = true};
    return decode(&decoder, columns, error);
}

int blob_decode(const Buffer *columns, Profile *profile, Error *error)
{
    return blob_decode_without(columns, 0, profile, error);
}

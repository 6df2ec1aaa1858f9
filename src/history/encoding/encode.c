/* Turns a profile into rows. decode.c is the reverse. */
#include "common/base/text.h"
#include "history/encoding/blob.h"
#include "history/encoding/check.h"
#include "history/encoding/layouts.h"
#include "history/encoding/order.h"

enum { PREFETCH_ROWS = 16 };

typedef struct Encoder {
    const Profile *profile;
    Order order;
    U32Vec first_locations;         /* ranks, by the rank of the symbol */
    U32Vec first_seconds;           /* by thread */
    uint64_t periods[SAMPLE_KINDS]; /* see count_pack() */
    size_t buckets;                 /* how many are put */
    SampleKind kind;                /* whose sections are being filled */
    SectionWriter sections[SAMPLE_KINDS][SECTION_TYPES];
} Encoder;

static void encoder_deinit(Encoder *encoder)
{
    order_deinit(&encoder->order);
    VEC_DEINIT(&encoder->first_locations);
    VEC_DEINIT(&encoder->first_seconds);
    for (size_t kind = 0; kind < SAMPLE_KINDS; kind++)
        for (size_t i = 0; i < SECTION_TYPES; i++)
            section_writer_deinit(&encoder->sections[kind][i]);
}

static ALWAYS_INLINE void put(Encoder *encoder, SectionType type, const void *row)
{
    section_put_row(&encoder->sections[encoder->kind][type], &section_layouts[type], row);
}

static void put_header(Encoder *encoder)
{
    const Profile *profile = encoder->profile;
    put(encoder, SECTION_SPAN, profile);
    VEC_FOREACH (source, &profile->sources)
        put(encoder, SECTION_SOURCES, source);
    VEC_FOREACH (label, &profile->labels)
        put(encoder, SECTION_LABELS, label);
    VEC_FOREACH (event, &profile->events)
        put(encoder, SECTION_EVENTS, event);
    VEC_FOREACH (cpu, &profile->cpus)
        put(encoder, SECTION_CPUS, cpu);
}

static int put_modules(Encoder *encoder)
{
    const Catalog *catalog = &encoder->profile->catalog;
    AUTO_FREE uint32_t *symbols = TRY_ALLOC(calloc(catalog->modules.count + 1, sizeof(*symbols)));
    VEC_FOREACH (symbol, &catalog->symbols)
        symbols[symbol->module]++;
    VEC_FOREACH (module, &encoder->order.modules.positions)
        put(encoder, SECTION_MODULES,
            &(ModuleRow){catalog->modules.items[*module], symbols[*module]});
    return 0;
}

static SymbolRow symbol_row(const Catalog *catalog, const Symbol *symbol, uint32_t locations)
{
    SymbolRow row = {.symbol = *symbol, .locations = locations};
    row.named_by_address =
        !symbol->resolved &&
        text_equal(catalog_text(catalog, symbol->name), catalog_name_address(catalog, symbol).text);
    if (row.named_by_address)
        row.symbol.name = 0;
    return row;
}

static int put_symbols(Encoder *encoder)
{
    const Catalog *catalog = &encoder->profile->catalog;
    AUTO_FREE uint32_t *locations =
        TRY_ALLOC(calloc(catalog->symbols.count + 1, sizeof(*locations)));
    VEC_FOREACH (location, &catalog->locations)
        locations[location->symbol]++;

    uint32_t first_location = 0;
    VEC_FOREACH (symbol, &encoder->order.symbols.positions) {
        SymbolRow row = symbol_row(catalog, &catalog->symbols.items[*symbol], locations[*symbol]);
        put(encoder, SECTION_SYMBOLS, &row);
        TRY(VEC_PUSH(&encoder->first_locations, first_location));
        first_location += locations[*symbol];
    }
    return 0;
}

static void put_locations(Encoder *encoder)
{
    const Catalog *catalog = &encoder->profile->catalog;
    const Location *previous = NULL;
    VEC_FOREACH (position, &encoder->order.locations.positions) {
        const Location *location = &catalog->locations.items[*position];
        Location row = *location;
        if (previous && previous->symbol == location->symbol)
            row.offset -= previous->offset;
        put(encoder, SECTION_LOCATIONS, &row);
        for (uint32_t i = 0; i < location->inlined_count; i++)
            put(encoder, SECTION_INLINED, &catalog_inlined(catalog, location)[i]);
        previous = location;
    }
}

static uint32_t symbol_rank(const Encoder *encoder, uint32_t location)
{
    const Catalog *catalog = &encoder->profile->catalog;
    return encoder->order.symbols.ranks.items[catalog->locations.items[location].symbol];
}

static void put_frame(Encoder *encoder, uint32_t location, Caller *caller)
{
    uint32_t symbol = symbol_rank(encoder, location);
    FrameRow row = {.location = encoder->order.locations.ranks.items[location] -
                                encoder->first_locations.items[symbol]};
    if (symbol != caller->callee)
        row.callee = 1 + zigzag((uint64_t)symbol - caller->symbol);
    caller->callee = symbol;
    put(encoder, SECTION_FRAMES, &row);
}

static uint32_t shared_depth(const Profile *profile, const Stack *a, const Stack *b)
{
    uint32_t shared = 0;
    while (shared < a->depth && shared < b->depth &&
           profile_frames(profile, a)[a->depth - 1 - shared] ==
               profile_frames(profile, b)[b->depth - 1 - shared])
        shared++;
    return shared;
}

static int put_stacks(Encoder *encoder)
{
    const Profile *profile = encoder->profile;
    size_t root = profile->catalog.locations.count; /* the caller of outermost frames */
    AUTO_FREE Caller *callers = TRY_ALLOC(calloc(root + 1, sizeof(*callers)));
    for (uint32_t location = 0; location < root; location++)
        callers[location].symbol = symbol_rank(encoder, location);

    Stack previous = {0};
    VEC_FOREACH (position, &encoder->order.stacks.positions) {
        const Stack *stack = &profile->stacks.items[*position];
        const uint32_t *frames = profile_frames(profile, stack);
        uint32_t shared = shared_depth(profile, &previous, stack);
        StackRow row = {previous.depth - shared, stack->depth - shared, stack->truncated};
        encoder->kind = encoder->order.stack_kinds.items[*position];
        put(encoder, SECTION_STACKS, &row);
        for (uint32_t i = row.added; i > 0; i--)
            put_frame(encoder, frames[i - 1], &callers[i < stack->depth ? frames[i] : root]);
        previous = *stack;
    }
    return 0;
}

static int put_threads(Encoder *encoder)
{
    const Profile *profile = encoder->profile;
    U32Vec *first_seconds = &encoder->first_seconds;
    for (size_t i = 0; i < profile->threads.count; i++)
        TRY(VEC_PUSH(first_seconds, SECOND_UNKNOWN));
    VEC_FOREACH (bucket, &profile->buckets) {
        uint32_t *first = &first_seconds->items[profile->entries.items[bucket->entry].key.thread];
        *first = MIN(*first, bucket->second);
    }

    VEC_FOREACH (process, &profile->processes)
        put(encoder, SECTION_PROCESSES, process);
    for (size_t i = 0; i < profile->threads.count; i++) {
        ThreadRow row = {profile->threads.items[i], .first_second = first_seconds->items[i]};
        const Process *process = &profile->processes.items[row.thread.process];
        row.thread.tid -= process->pid;
        row.named_as_process = row.thread.name == process->name;
        if (row.named_as_process)
            row.thread.name = 0;
        put(encoder, SECTION_THREADS, &row);
    }
    return 0;
}

/* Puts the buckets of an entry, which start at the rank `first`. Returns how many it has. */
static uint32_t put_buckets(Encoder *encoder, uint32_t entry, size_t first)
{
    const Profile *profile = encoder->profile;
    const U32Vec *positions = &encoder->order.buckets.positions;
    uint32_t second = encoder->first_seconds.items[profile->entries.items[entry].key.thread];
    uint64_t period = encoder->periods[encoder->kind];
    size_t rank = first;
    for (; rank < positions->count; rank++) {
        const TimeBucket *bucket = &profile->buckets.items[positions->items[rank]];
        if (bucket->entry != entry)
            break;
        put(encoder, SECTION_BUCKETS,
            &(TimeBucket){0, bucket->second - second, count_pack(bucket->count, &period)});
        second = bucket->second;
    }
    return (uint32_t)(rank - first);
}

static bool is_of_kind(const Encoder *encoder, uint32_t event)
{
    return encoder->profile->events.items[event].kind == encoder->kind;
}

static void put_wait(Encoder *encoder, WaitKind wait, StringId on)
{
    if (encoder->kind == SAMPLE_WAITING)
        put(encoder, SECTION_WAITS, &(WaitRow){wait, on});
}

static int put_entries(Encoder *encoder)
{
    const Profile *profile = encoder->profile;
    AUTO_FREE StringId *cgroups = TRY_ALLOC(calloc(profile->threads.count + 1, sizeof(*cgroups)));
    VEC_FOREACH (position, &encoder->order.entries.positions) {
        const ProfileEntry *entry = &profile->entries.items[*position];
        if (!is_of_kind(encoder, entry->key.event))
            continue;
        EntryRow row = {entry->key, entry->key.cgroup != cgroups[entry->key.thread],
                        count_pack(entry->count, &encoder->periods[encoder->kind]), 0};
        cgroups[entry->key.thread] = entry->key.cgroup;
        row.key.cgroup = row.moved ? entry->key.cgroup : 0;
        row.key.stack = encoder->order.stacks.ranks.items[entry->key.stack];
        row.buckets = put_buckets(encoder, *position, encoder->buckets);
        encoder->buckets += row.buckets;
        put(encoder, SECTION_ENTRIES, &row);
        put_wait(encoder, entry->key.wait, entry->key.on);
    }
    return 0;
}

static int put_samples(Encoder *encoder, SampleKind kind)
{
    encoder->kind = kind;
    VEC_FOREACH (loss, &encoder->profile->losses)
        if (is_of_kind(encoder, loss->key.event))
            put(encoder, SECTION_LOSSES, loss);
    return put_entries(encoder);
}

/* Their order is not that in memory, so each would be a wait for the cache without the prefetch. */
static void put_cumulative(Encoder *encoder)
{
    const Profile *profile = encoder->profile;
    const U32Vec *positions = &encoder->order.cumulative.positions;
    for (size_t i = 0; i < positions->count; i++) {
        size_t later = MIN(i + PREFETCH_ROWS, positions->count - 1);
        __builtin_prefetch(&profile->cumulative.items[positions->items[later]].count);
        Cumulative row = profile->cumulative.items[positions->items[i]];
        encoder->kind = profile->events.items[row.event].kind;
        row.location = encoder->order.locations.ranks.items[row.location];
        row.count = count_pack(row.count, &encoder->periods[encoder->kind]);
        put(encoder, SECTION_CUMULATIVE, &row);
        put_wait(encoder, row.wait, 0);
    }
}

static void put_usage(Encoder *encoder)
{
    uint64_t memory = 0;
    VEC_FOREACH (position, &encoder->order.usage.positions) {
        UsageRow row = usage_pack(&encoder->profile->usage.items[*position], &memory);
        put(encoder, SECTION_USAGE, &row);
        put(encoder, SECTION_USAGE_VALUES, &row.usage);
    }
}

static int write_sections(const Encoder *encoder, Buffer *columns)
{
    size_t start = columns->size;
    buffer_append_text(columns, BLOB_MAGIC);
    buffer_put_number(columns, BLOB_VERSION);
    for (uint32_t kind = 0; kind < SAMPLE_KINDS; kind++) {
        for (uint32_t type = 0; type < SECTION_TYPES; type++) {
            const SectionWriter *section = &encoder->sections[kind][type];
            if (section->rows > BLOB_ROWS_MAX)
                return -EFBIG;
            TRY(section_write(section, kind * SECTION_OF_WAITING + type, columns));
        }
    }
    return columns->size - start > BLOB_COLUMNS_MAX_BYTES ? -EFBIG : 0;
}

int blob_encode(const Profile *profile, Buffer *columns)
{
    if (profile->frames.count > BLOB_FRAMES_MAX || profile->events.count > BLOB_EVENTS_MAX)
        return -EFBIG;
    TRY(check_header(profile, NULL));
    TRY(check_samples(profile, NULL));

    CLEANUP(encoder_deinit) Encoder encoder = {.profile = profile};
    for (size_t kind = 0; kind < SAMPLE_KINDS; kind++)
        for (size_t i = 0; i < SECTION_TYPES; i++)
            encoder.sections[kind][i] = (SectionWriter){.strings = &profile->catalog.strings};
    TRY(order_init(&encoder.order, profile));

    put_header(&encoder);
    TRY(put_modules(&encoder));
    TRY(put_symbols(&encoder));
    put_locations(&encoder);
    TRY(put_threads(&encoder));
    put_usage(&encoder);
    TRY(put_stacks(&encoder));
    TRY(put_samples(&encoder, SAMPLE_ON_CPU));
    TRY(put_samples(&encoder, SAMPLE_WAITING));
    put_cumulative(&encoder);
    return write_sections(&encoder, columns);
}

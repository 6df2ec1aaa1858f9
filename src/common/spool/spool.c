#include "common/spool/spool.h"

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/profile/seconds.h"
#include "common/spool/format.h"
#include "common/spool/spool-waits.h"
#include "common/spool/usage-record.h"

#define TIME_MAX_NS ((uint64_t)INT64_MAX)
#define NO_LOCATION UINT32_MAX

typedef struct ModuleOffset {
    uint32_t location; /* or NO_LOCATION while only the two below are known */
    StringId module;
    uint64_t offset;
} ModuleOffset;

typedef struct ProcessRecord {
    Process process;
    Map cgroups; /* StringId, by cgroup number */
} ProcessRecord;

typedef struct ThreadRecord {
    uint64_t process_id;
    Thread thread;
    const ProcessRecord *owner; /* set once the thread is in the profile */
    uint32_t position;          /* in the profile */
} ThreadRecord;

typedef struct Loader {
    Profile *profile;
    CatalogDecoder catalog;
    uint32_t version;
    uint64_t sequence;
    size_t chunks;       /* that the first pass saw; the spool may have grown since */
    uint64_t pending_ns; /* see SPOOL_PENDING; of the last of those chunks, or 0 */
    BytesPolicy bytes;
    VEC(ModuleOffset) offsets;
    Map processes;         /* ProcessRecord, by id */
    Map threads;           /* ThreadRecord, by id */
    U32Vec events, stacks; /* positions in the profile, by ordinal */
    U32Vec frames;
    UsageLoader usage;
    WaitLoader waits;
} Loader;

static void loader_deinit(Loader *loader)
{
    MAP_FOREACH (ProcessRecord, process, &loader->processes) {
        MAP_FOREACH (StringId, cgroup, &process->cgroups)
            free(cgroup);
        map_deinit(&process->cgroups);
        free(process);
    }
    MAP_FOREACH (ThreadRecord, thread, &loader->threads)
        free(thread);
    map_deinit(&loader->processes);
    map_deinit(&loader->threads);
    catalog_decoder_deinit(&loader->catalog);
    VEC_DEINIT(&loader->offsets);
    VEC_DEINIT(&loader->events);
    VEC_DEINIT(&loader->stacks);
    VEC_DEINIT(&loader->frames);
    usage_loader_deinit(&loader->usage);
    wait_loader_deinit(&loader->waits);
}

static uint64_t whole_ms(uint64_t ns)
{
    return ns - ns % NS_PER_MS;
}

static uint64_t end_of_window(uint64_t start_ns, const SpoolChunk *chunk)
{
    return MAX(start_ns, whole_ms(MIN(chunk->end_ns, TIME_MAX_NS)));
}

static int read_text(Loader *loader, Cursor *in)
{
    Cursor text = cursor_blob(in);
    return strings_add_sized(&loader->profile->catalog.strings, (const char *)text.next, text.left);
}

/* Reads an ordinal, and returns what `positions` holds for it. */
static int read_position(Cursor *in, const U32Vec *positions)
{
    uint32_t ordinal = cursor_number32(in);
    return in->failed || ordinal >= positions->count ? -EBADMSG : (int)positions->items[ordinal];
}

/* Reads an ordinal, and returns its module offset or NULL. */
static ModuleOffset *read_offset_ordinal(Loader *loader, Cursor *in)
{
    uint32_t ordinal = cursor_number32(in);
    return in->failed || ordinal >= loader->offsets.count ? NULL : &loader->offsets.items[ordinal];
}

static uint32_t read_cgroup_number(const Loader *loader, Cursor *in)
{
    return loader->version == 1 ? 0 : cursor_number32(in);
}

/* Returns the value of `key`, which starts as `size` zeros, or NULL without memory. */
static void *find_or_add(Map *map, uint64_t key, size_t size)
{
    void *known = map_get(map, key);
    if (known)
        return known;
    AUTO_FREE void *added = calloc(1, size);
    return added && map_put(map, key, added) == 0 ? TAKE(added) : NULL;
}

static int read_origin(Loader *loader, int type, Cursor *in)
{
    if (type != SPOOL_ORIGIN)
        return -EBADMSG;
    Source source = {0};
    loader->sequence = cursor_number(in, UINT64_MAX);
    source.start_ns = loader->profile->start_ns = whole_ms(cursor_number(in, TIME_MAX_NS));
    loader->profile->seconds_from_start = true;
    loader->bytes = (BytesPolicy)cursor_number(in, BYTES_ALL);
    source.host = TRY(read_text(loader, in));
    source.machine_id = TRY(read_text(loader, in));
    source.boot_id = TRY(read_text(loader, in));
    source.kernel = TRY(read_text(loader, in));
    source.arch = TRY(read_text(loader, in));
    TRY(cursor_status(in));
    return VEC_PUSH(&loader->profile->sources, source);
}

static int read_label(Loader *loader, Cursor *in)
{
    Label label = {0};
    label.key = TRY(read_text(loader, in));
    label.value = TRY(read_text(loader, in));
    return VEC_PUSH(&loader->profile->labels, label);
}

static int read_event(Loader *loader, Cursor *in)
{
    ProfileEvent event = {0};
    event.name = TRY(read_text(loader, in));
    event.unit = TRY(read_text(loader, in));
    event.frequency_hz = cursor_number(in, UINT64_MAX);
    event.period = cursor_number(in, UINT64_MAX);
    uint32_t position = TRY(profile_add_event(loader->profile, &event));
    return VEC_PUSH(&loader->events, position);
}

static int read_process(Loader *loader, Cursor *in)
{
    uint64_t id = cursor_number(in, UINT64_MAX);
    ProcessRecord *record = TRY_ALLOC(find_or_add(&loader->processes, id, sizeof(*record)));
    record->process.pid = cursor_number32(in);
    record->process.started_ns = whole_ms(cursor_number(in, TIME_MAX_NS));
    record->process.name = TRY(read_text(loader, in));
    record->process.exe = TRY(read_text(loader, in));

    StringId path = TRY(read_text(loader, in));
    StringId *cgroup =
        TRY_ALLOC(find_or_add(&record->cgroups, read_cgroup_number(loader, in), sizeof(*cgroup)));
    *cgroup = path;
    return 0;
}

/* Returns them as one string, as a shell would take them, with an ellipsis if they were cut. */
static int read_arguments(Loader *loader, Cursor *in)
{
    Cursor arguments = cursor_blob(in);
    CLEANUP(buffer_deinit) Buffer words = {0};
    buffer_append(&words, arguments.next, MIN(arguments.left, SPOOL_ARGUMENTS_MAX_BYTES));
    TRY(buffer_status(&words));

    CLEANUP(buffer_deinit) Buffer line = {0};
    for (size_t at = 0; at < words.size; at += strlen(words.data + at) + 1) {
        buffer_append_text(&line, at > 0 ? " " : "");
        text_append_quoted(&line, words.data + at);
    }
    buffer_append_text(&line, words.size == SPOOL_ARGUMENTS_MAX_BYTES ? "…" : "");
    TRY(buffer_status(&line));
    return profile_add_text(loader->profile, buffer_text(&line));
}

static int read_lineage(Loader *loader, Cursor *in)
{
    ProcessRecord *record = map_get(&loader->processes, cursor_number(in, UINT64_MAX));
    if (!record)
        return -EBADMSG;
    Process *process = &record->process;
    process->lineage.uid_plus_one = cursor_number32(in);
    process->parent_pid = (uint32_t)cursor_number(in, INT32_MAX);
    process->lineage.user = TRY(read_text(loader, in));
    process->lineage.parent = TRY(read_text(loader, in));
    process->lineage.ancestor = TRY(read_text(loader, in));
    process->arguments = TRY(read_arguments(loader, in));
    return 0;
}

static int read_thread(Loader *loader, Cursor *in)
{
    uint64_t id = cursor_number(in, UINT64_MAX);
    ThreadRecord *record = TRY_ALLOC(find_or_add(&loader->threads, id, sizeof(*record)));
    record->process_id = cursor_number(in, UINT64_MAX);
    record->thread.tid = cursor_number32(in);
    record->thread.name = TRY(read_text(loader, in));
    return 0;
}

static int read_unnamed_offset(Loader *loader, Cursor *in)
{
    ModuleOffset frame = {.location = NO_LOCATION};
    frame.module = catalog_decode_string(&loader->catalog, in);
    frame.offset = cursor_number(in, UINT64_MAX);
    return VEC_PUSH(&loader->offsets, frame);
}

static int read_offset_name(Loader *loader, Cursor *in)
{
    ModuleOffset *frame = read_offset_ordinal(loader, in);
    if (!frame)
        return -EBADMSG;
    frame->location = catalog_decode_location(&loader->catalog, in);
    return 0;
}

static int read_definition(Loader *loader, int type, Cursor *in)
{
    switch (type) {
    case SPOOL_LABEL:
        return read_label(loader, in);
    case SPOOL_EVENT:
        return read_event(loader, in);
    case SPOOL_PROCESS:
        return read_process(loader, in);
    case SPOOL_LINEAGE:
        return read_lineage(loader, in);
    case SPOOL_THREAD:
        return read_thread(loader, in);
    case SPOOL_OFFSET:
        return VEC_PUSH(&loader->offsets,
                        (ModuleOffset){.location = catalog_decode_location(&loader->catalog, in)});
    case SPOOL_UNNAMED_OFFSET:
        return read_unnamed_offset(loader, in);
    case SPOOL_OFFSET_NAME:
        return read_offset_name(loader, in);
    case SPOOL_BUDGET_LEVEL:
        loader->profile->sources.items[0].budget_level =
            (BudgetLevel)cursor_number(in, BUDGET_LEVEL_MAX);
        return 0;
    case SPOOL_REDUCED:
        loader->profile->sources.items[0].reduced = (Reduction)cursor_number(in, REDUCED_DETAIL);
        return 0;
    case SPOOL_CLOCK_SECONDS:
        loader->profile->seconds_from_start = false;
        return 0;
    case SPOOL_NO_COUNTER:
        loader->profile->sources.items[0].cpus_without_counter = TRY(read_text(loader, in));
        return 0;
    case SPOOL_RUNTIMES:
        loader->profile->sources.items[0].runtimes = cursor_number32(in) & LANGUAGES_ALL;
        return 0;
    case SPOOL_WAITING:
        return wait_loader_read_event(&loader->waits, in);
    case SPOOL_WAIT_TARGET:
        return wait_loader_read_target(&loader->waits, in);
    default:
        return catalog_decode_record(&loader->catalog, type, in);
    }
}

static int location_of(Catalog *catalog, ModuleOffset *frame)
{
    if (frame->location == NO_LOCATION) {
        const char *name = frame->module ? catalog_text(catalog, frame->module) : NAME_UNKNOWN;
        int module = TRY(catalog_add_module(catalog, name, NULL));
        frame->location = TRY(catalog_add_unknown_location(catalog, module, frame->offset));
    }
    return (int)frame->location;
}

static int read_stack(Loader *loader, Cursor *in)
{
    bool truncated = cursor_number(in, 1);
    size_t depth = cursor_number(in, in->left);
    if (depth == 0)
        return -EBADMSG;

    loader->frames.count = 0;
    for (size_t i = 0; i < depth; i++) {
        ModuleOffset *frame = read_offset_ordinal(loader, in);
        if (!frame)
            return -EBADMSG;
        uint32_t location = TRY(location_of(&loader->profile->catalog, frame));
        TRY(VEC_PUSH(&loader->frames, location));
    }
    uint32_t stack =
        TRY(profile_add_stack(loader->profile, loader->frames.items, depth, truncated));
    return VEC_PUSH(&loader->stacks, stack);
}

/* A thread enters the profile with its first sample. Returns its position there. */
static int add_thread(Loader *loader, ThreadRecord *record)
{
    if (record->owner)
        return (int)record->position;
    record->owner = map_get(&loader->processes, record->process_id);
    if (!record->owner)
        return -EBADMSG;
    record->thread.process = TRY(profile_add_process(loader->profile, &record->owner->process));
    record->position = TRY(profile_add_thread(loader->profile, &record->thread));
    return (int)record->position;
}

/* The window's end was rounded down, perhaps to just before its last sample. */
static uint32_t second_within(const Profile *profile, uint32_t second)
{
    uint64_t shift_ns = profile->seconds_from_start ? profile->start_ns % NS_PER_S : 0;
    return MIN(second,
               seconds_last(profile, profile->start_ns - shift_ns, profile->end_ns - shift_ns));
}

static int read_entry(Loader *loader, Cursor *in, SampleKind kind)
{
    Profile *profile = loader->profile;
    ThreadRecord *thread = map_get(&loader->threads, cursor_number(in, UINT64_MAX));
    if (!thread)
        return -EBADMSG;
    EntryKey key = {0};
    key.thread = TRY(add_thread(loader, thread));
    key.stack = TRY(read_position(in, &loader->stacks));
    if (kind == SAMPLE_WAITING) {
        TRY(wait_loader_read_key(&loader->waits, in, &key));
    } else {
        key.event = TRY(read_position(in, &loader->events));
        key.cpu = (int32_t)cursor_number(in, INT32_MAX) - 1;
    }
    uint32_t second_plus_one = cursor_number32(in);
    Count count = {0};
    count.samples = cursor_number32(in);
    count.weight = cursor_number(in, UINT64_MAX);
    const StringId *cgroup = map_get(&thread->owner->cgroups, read_cgroup_number(loader, in));
    if (!cgroup)
        return -EBADMSG;
    key.cgroup = *cgroup;

    uint32_t entry = TRY(profile_add_entry(profile, &key, count));
    if (second_plus_one == 0 || count.samples == 0)
        return 0;
    TimeBucket bucket = {entry, second_within(profile, second_plus_one - 1), count};
    if (kind == SAMPLE_WAITING && bucket.second != second_plus_one - 1)
        return 0; /* the window's last pass stands for time beyond its end */
    return VEC_PUSH(&profile->buckets, bucket);
}

static int read_cpu(Loader *loader, Cursor *in)
{
    CpuCount cpu = {0};
    cpu.event = TRY(read_position(in, &loader->events));
    cpu.cpu = (uint32_t)cursor_number(in, INT32_MAX);
    cpu.pmc = (uint32_t)cursor_number(in, INT32_MAX);
    cpu.samples = cursor_number(in, UINT64_MAX);
    cpu.lost = cursor_number(in, UINT64_MAX);
    cpu.throttled = cursor_number(in, UINT64_MAX);
    return profile_add_cpu(loader->profile, &cpu);
}

static int read_loss(Loader *loader, Cursor *in, SampleKind kind)
{
    Loss loss = {0};
    loss.key.event = TRY(kind == SAMPLE_WAITING ? wait_loader_event(&loader->waits)
                                                : read_position(in, &loader->events));
    loss.key.idle = (uint32_t)cursor_number(in, 1);
    uint32_t second_plus_one = cursor_number32(in);
    loss.key.second =
        second_plus_one ? second_within(loader->profile, second_plus_one - 1) : SECOND_UNKNOWN;
    loss.samples = cursor_number(in, INT64_MAX);
    loss.throttled_ns = cursor_number(in, INT64_MAX);
    loss.weight = cursor_number(in, INT64_MAX);
    return profile_add_loss(loader->profile, &loss);
}

static int read_usage(Loader *loader, Cursor *in)
{
    Usage usage;
    uint64_t process_id;
    if (!TRY(usage_record_read(in, loader->profile, &usage, &process_id)))
        return 0;
    if (usage.scope == USAGE_OF_PROCESS) {
        const ProcessRecord *record = map_get(&loader->processes, process_id);
        if (!record)
            return -EBADMSG;
        usage.process = TRY(profile_add_process(loader->profile, &record->process));
    }
    return usage_loader_add(&loader->usage, loader->profile, &usage);
}

static int read_count(Loader *loader, int type, Cursor *in)
{
    switch (type) {
    case SPOOL_STACK:
        return read_stack(loader, in);
    case SPOOL_ENTRY:
        return read_entry(loader, in, SAMPLE_ON_CPU);
    case SPOOL_CPU:
        return read_cpu(loader, in);
    case SPOOL_LOSS:
        return read_loss(loader, in, SAMPLE_ON_CPU);
    case SPOOL_USAGE:
        return read_usage(loader, in);
    case SPOOL_WAIT:
        return read_entry(loader, in, SAMPLE_WAITING);
    case SPOOL_WAIT_LOSS:
        return read_loss(loader, in, SAMPLE_WAITING);
    default:
        return 0;
    }
}

typedef int RecordReader(Loader *loader, int type, Cursor *in);

/* Moves `in` past one record. In version 1 that has no length, and ends with its last field. */
static int read_record(Loader *loader, Cursor *in, RecordReader *read_fields)
{
    if (loader->version == 1) {
        TRY(read_fields(loader, (int)cursor_number(in, INT32_MAX), in));
        return cursor_status(in);
    }
    Cursor fields;
    int type = TRY(tlv_read(in, &fields));
    TRY(read_fields(loader, type, &fields));
    return cursor_status(&fields);
}

static int read_records(Loader *loader, Cursor in, RecordReader *read_fields)
{
    while (in.left > 0)
        TRY(read_record(loader, &in, read_fields));
    return 0;
}

static int read_pending(Loader *loader, int type, Cursor *in)
{
    if (type == SPOOL_PENDING)
        loader->pending_ns = cursor_number(in, UINT64_MAX);
    return 0;
}

/* The first pass: reads the origin and the span, and the definitions if they are wanted. */
static int read_outline(Loader *loader, int fd, bool with_definitions, SpoolSummary *summary,
                        Error *error)
{
    Profile *profile = loader->profile;
    CLEANUP(spool_reader_deinit) SpoolReader reader = {.fd = fd};
    SpoolChunk chunk;
    while (TRY(spool_reader_next(&reader, &chunk, error))) {
        loader->version = reader.version;
        if (profile->sources.count == 0)
            TRY(read_record(loader, &chunk.definitions, read_origin));
        if (with_definitions)
            TRY(read_records(loader, chunk.definitions, read_definition));
        profile->sources.items[0].end_ns = profile->end_ns =
            end_of_window(profile->start_ns, &chunk);
        loader->pending_ns = 0;
        if (loader->version > 1 && chunk.counts.left > 0)
            TRY(read_record(loader, &chunk.counts, read_pending));
        summary->finished = chunk.last;
        loader->chunks++;
    }
    summary->damaged = reader.damaged;
    return 0;
}

static int read_counts(Loader *loader, int fd, Error *error)
{
    CLEANUP(spool_reader_deinit) SpoolReader reader = {.fd = fd};
    SpoolChunk chunk;
    for (size_t i = 0; i < loader->chunks && TRY(spool_reader_next(&reader, &chunk, error)); i++)
        TRY(read_records(loader, chunk.counts, read_count));
    return wait_loader_finish(&loader->waits);
}

/* The writer stored the code of every symbol that might become hot. Only now is that known. */
static int drop_cold_code(Profile *profile)
{
    Catalog *catalog = &profile->catalog;
    size_t symbol_count = catalog->symbols.count;
    AUTO_FREE bool *hot = TRY_ALLOC(calloc(symbol_count + 1, sizeof(*hot)));
    AUTO_FREE uint64_t *samples = TRY_ALLOC(calloc(symbol_count + 1, sizeof(*samples)));

    for (size_t event = 0; event < profile->events.count; event++) {
        uint64_t total = 0;
        VEC_FOREACH (entry, &profile->entries)
            if (entry->key.event == event) {
                samples[catalog->locations.items[profile_leaf(profile, entry)].symbol] +=
                    entry->count.samples;
                total += entry->count.samples;
            }
        for (size_t i = 0; i < symbol_count; i++)
            hot[i] |= spool_is_hot(TAKE(samples[i]), total);
    }
    for (size_t i = 0; i < symbol_count; i++)
        if (!hot[i])
            free(TAKE(catalog->symbols.items[i].code));
    return 0;
}

static int explain(int r, const Error *cause, Error *error)
{
    if (r >= 0)
        return 0;
    if (cause->text[0] != '\0')
        return ERROR(error, r, "%s", cause->text);
    return r == -EBADMSG ? ERROR(error, r, "the spool holds a malformed record")
                         : ERROR(error, r, "cannot read the spool: %m");
}

int spool_summarize(int fd, SpoolSummary *out, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(loader_deinit) Loader loader = {.profile = &profile};
    SpoolSummary summary = {0};
    Error cause = {0};
    TRY(explain(read_outline(&loader, fd, false, &summary, &cause), &cause, error));

    summary.sequence = loader.sequence;
    summary.start_ns = profile.start_ns;
    summary.end_ns = summary.complete_ns = profile.end_ns;
    if (loader.pending_ns > 0)
        summary.complete_ns =
            MAX(MIN(loader.pending_ns, profile.end_ns) / NS_PER_S * NS_PER_S, profile.start_ns);
    VEC_FOREACH (source, &profile.sources)
        strncpy(summary.host, profile_text(&profile, source->host), sizeof(summary.host) - 1);
    *out = summary;
    return 0;
}

int spool_load(int fd, Profile *profile, Error *error)
{
    CLEANUP(loader_deinit)
    Loader loader = {
        .profile = profile, .catalog.catalog = &profile->catalog, .waits.profile = profile};
    SpoolSummary summary = {0};
    Error cause = {0};
    int r = read_outline(&loader, fd, true, &summary, &cause);
    if (r == 0)
        r = read_counts(&loader, fd, &cause);
    if (r == 0 && loader.bytes == BYTES_HOT)
        r = drop_cold_code(profile);
    return explain(r, &cause, error);
}

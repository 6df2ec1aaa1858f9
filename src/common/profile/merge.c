#include "common/profile/merge.h"

#include <assert.h>
#include <string.h>

#include "common/profile/seconds.h"

typedef struct Import {
    Profile *to;
    const Profile *from;
    bool coarse;
    CatalogImport catalog;
    U32Vec sources, events;            /* positions in `to` */
    U32Vec processes, threads, stacks; /* the same plus one, or 0 */
    U32Vec frames;
} Import;

static void import_deinit(Import *import)
{
    catalog_import_deinit(&import->catalog);
    VEC_DEINIT(&import->sources);
    VEC_DEINIT(&import->events);
    VEC_DEINIT(&import->processes);
    VEC_DEINIT(&import->stacks);
    VEC_DEINIT(&import->threads);
    VEC_DEINIT(&import->frames);
}

void merge_deinit(Merge *merge)
{
    VEC_DEINIT(&merge->entries);
    VEC_DEINIT(&merge->module_names);
}

static int import_text(Import *import, StringId *id)
{
    *id = TRY(catalog_import_string(&import->catalog, *id));
    return 0;
}

static int rename_modules(Merge *merge, Profile *from)
{
    Profile *to = merge->profile;
    VEC_FOREACH (module, &from->catalog.modules) {
        if (module->build_id == 0)
            continue;
        size_t build_id = TRY(profile_add_text(to, profile_text(from, module->build_id)));
        TRY(VEC_EXTEND(&merge->module_names, build_id + 1));
        StringId *name = &merge->module_names.items[build_id];
        if (*name == 0)
            *name = TRY(profile_add_text(to, profile_text(from, module->name)));
        module->name = TRY(profile_add_text(from, profile_text(to, *name)));
    }
    return 0;
}

/* A sum, so that the labels' order plays no part. */
static uint64_t hash_labels(const Profile *profile, uint32_t source)
{
    uint64_t sum = 0;
    VEC_FOREACH (label, &profile->labels) {
        if (label->source != source)
            continue;
        const char *key = profile_text(profile, label->key);
        const char *value = profile_text(profile, label->value);
        sum += hash_pair(hash_bytes(key, strlen(key)), hash_bytes(value, strlen(value)));
    }
    return sum;
}

static bool continues(const Source *known, const Source *source)
{
    return known->end_ns == source->start_ns && known->host == source->host &&
           known->boot_id == source->boot_id && known->machine_id == source->machine_id &&
           known->kernel == source->kernel && known->arch == source->arch &&
           known->cpus_without_counter == source->cpus_without_counter &&
           known->runtimes == source->runtimes;
}

static bool has_loss(const Profile *profile, uint32_t source)
{
    VEC_FOREACH (loss, &profile->losses)
        if (loss->key.source == source)
            return true;
    return false;
}

/* A sum over the events that a source sampled. */
static uint64_t hash_events(const Profile *profile, uint32_t source)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const char *name = profile_text(profile, profile->events.items[i].name);
        sum += profile_has_sampled(profile, source, i) ? hash_bytes(name, strlen(name)) : 0;
    }
    return sum;
}

/* A loss must not be shared among the samples of another snapshot, nor a step spread over more. */
static bool must_stay_apart(const Profile *profile, uint32_t source)
{
    return profile->sources.items[source].step_seconds > 0 || has_loss(profile, source);
}

/* Joining must hide no pause. */
static bool can_join(const Import *import, uint32_t known, uint32_t added)
{
    return (import->coarse ||
            !(must_stay_apart(import->to, known) || must_stay_apart(import->from, added))) &&
           hash_labels(import->to, known) == hash_labels(import->from, added) &&
           hash_events(import->to, known) == hash_events(import->from, added);
}

static int import_labels(Import *import, uint32_t from_source, uint32_t to_source)
{
    VEC_FOREACH (label, &import->from->labels) {
        if (label->source != from_source)
            continue;
        Label copy = {to_source, label->key, label->value};
        TRY(import_text(import, &copy.key));
        TRY(import_text(import, &copy.value));
        TRY(VEC_PUSH(&import->to->labels, copy));
    }
    return 0;
}

static int import_source(Import *import, uint32_t position)
{
    Profile *to = import->to;
    Source source = import->from->sources.items[position];
    StringId *texts[] = {&source.host,   &source.machine_id, &source.boot_id,
                         &source.kernel, &source.arch,       &source.cpus_without_counter};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        TRY(import_text(import, texts[i]));

    for (uint32_t i = (uint32_t)to->sources.count; i-- > 0;) {
        Source *known = &to->sources.items[i];
        if (continues(known, &source) && can_join(import, i, position)) {
            known->end_ns = source.end_ns;
            known->reduced = MAX(known->reduced, source.reduced);
            known->budget_level = MAX(known->budget_level, source.budget_level);
            return (int)i;
        }
    }
    TRY(import_labels(import, position, (uint32_t)to->sources.count));
    TRY(VEC_PUSH(&to->sources, source));
    return (int)to->sources.count - 1;
}

/* A second that 32 bits cannot hold, 136 years on, becomes the last that they can. */
static uint32_t shift(uint32_t second, uint32_t by)
{
    return second == SECOND_UNKNOWN ? second
                                    : (uint32_t)MIN((uint64_t)second + by, SECOND_UNKNOWN - 1);
}

static int import_counters(Import *import, uint32_t source)
{
    VEC_FOREACH (cpu, &import->from->cpus) {
        if (cpu->source != source)
            continue;
        CpuCount copy = *cpu;
        assert(import->events.items);
        copy.event = import->events.items[cpu->event];
        copy.source = import->sources.items[source];
        TRY(profile_add_cpu(import->to, &copy));
    }
    VEC_FOREACH (loss, &import->from->losses) {
        if (loss->key.source != source)
            continue;
        Loss copy = *loss;
        assert(import->events.items);
        copy.key.event = import->events.items[loss->key.event];
        copy.key.source = import->sources.items[source];
        copy.key.second = shift(loss->key.second, seconds_at(import->to, import->from->start_ns));
        TRY(profile_add_loss(import->to, &copy));
    }
    return 0;
}

static int import_metadata(Import *import)
{
    VEC_FOREACH (event, &import->from->events) {
        ProfileEvent copy = *event;
        TRY(import_text(import, &copy.name));
        TRY(import_text(import, &copy.unit));
        uint32_t position = TRY(profile_add_event(import->to, &copy));
        TRY(VEC_PUSH(&import->events, position));
    }
    for (uint32_t i = 0; i < import->from->sources.count; i++) {
        uint32_t position = TRY(import_source(import, i));
        TRY(VEC_PUSH(&import->sources, position));
        TRY(import_counters(import, i));
    }
    return 0;
}

/* What was known first stays, as a process whose parent has ended gets another. */
static void complete_process(Process *known, const Process *later)
{
    if (known->lineage.uid_plus_one == 0) {
        known->lineage.uid_plus_one = later->lineage.uid_plus_one;
        known->lineage.user = later->lineage.user;
    }
    if (known->lineage.parent == 0) {
        known->lineage.parent = later->lineage.parent;
        known->lineage.ancestor = later->lineage.ancestor;
    }
    known->parent_pid = known->parent_pid ?: later->parent_pid;
    known->arguments = known->arguments ?: later->arguments;
}

static int import_process(Import *import, uint32_t position)
{
    uint32_t *known = &import->processes.items[position];
    if (*known > 0)
        return (int)*known - 1;
    Process process = import->from->processes.items[position];
    process.source = import->sources.items[process.source];
    StringId *texts[] = {&process.name,           &process.exe,
                         &process.arguments,      &process.lineage.user,
                         &process.lineage.parent, &process.lineage.ancestor};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        TRY(import_text(import, texts[i]));
    int added = TRY(profile_add_process(import->to, &process));
    complete_process(&import->to->processes.items[added], &process);
    *known = (uint32_t)added + 1;
    return added;
}

static int import_thread(Import *import, uint32_t position)
{
    uint32_t *known = &import->threads.items[position];
    if (*known > 0)
        return (int)*known - 1;
    Thread thread = import->from->threads.items[position];
    if (import->coarse)
        thread.name = import->from->processes.items[thread.process].name;
    TRY(import_text(import, &thread.name));
    thread.process = TRY(import_process(import, thread.process));
    *known = (uint32_t)TRY(profile_add_thread(import->to, &thread)) + 1;
    return (int)*known - 1;
}

static int import_stack(Import *import, uint32_t position)
{
    uint32_t *known = &import->stacks.items[position];
    if (*known > 0)
        return (int)*known - 1;
    const Stack *stack = &import->from->stacks.items[position];
    TRY(VEC_EXTEND(&import->frames, stack->depth));
    const uint32_t *frames = profile_frames(import->from, stack);
    for (uint32_t i = 0; i < stack->depth; i++)
        import->frames.items[i] = TRY(catalog_import_location(&import->catalog, frames[i]));
    int added =
        TRY(profile_add_stack(import->to, import->frames.items, stack->depth, stack->truncated));
    *known = (uint32_t)added + 1;
    return added;
}

static int import_entries(Import *import, U32Vec *positions)
{
    positions->count = 0;
    TRY(VEC_EXTEND(&import->processes, import->from->processes.count));
    TRY(VEC_EXTEND(&import->stacks, import->from->stacks.count));
    TRY(VEC_EXTEND(&import->threads, import->from->threads.count));
    VEC_FOREACH (entry, &import->from->entries) {
        assert(import->events.items && import->sources.items);
        assert(import->processes.items && import->threads.items && import->stacks.items);
        EntryKey key = entry->key;
        key.event = import->events.items[key.event];
        key.cpu = import->coarse ? CPU_ANY : key.cpu;
        TRY(import_text(import, &key.cgroup));
        TRY(import_text(import, &key.on));
        key.thread = TRY(import_thread(import, entry->key.thread));
        key.stack = TRY(import_stack(import, entry->key.stack));
        uint32_t position = TRY(profile_add_entry(import->to, &key, entry->count));
        TRY(VEC_PUSH(positions, position));
    }
    return 0;
}

static int import_cumulative(Import *import)
{
    VEC_FOREACH (cumulative, &import->from->cumulative) {
        assert(import->events.items && import->sources.items);
        assert(import->processes.items && import->threads.items);
        Cumulative copy = *cumulative;
        copy.event = import->events.items[copy.event];
        TRY(import_text(import, &copy.cgroup));
        copy.thread = TRY(import_thread(import, copy.thread));
        copy.location = TRY(catalog_import_location(&import->catalog, copy.location));
        TRY(profile_add_cumulative(import->to, &copy));
    }
    return 0;
}

static bool is_of_same(const Usage *a, const Usage *b)
{
    return a->source == b->source && a->scope == b->scope && a->cgroup == b->cgroup &&
           (a->scope != USAGE_OF_PROCESS || a->process == b->process);
}

/* Merged processes lived at different times, so of their memory only the peak has a meaning. */
static void keep_peak_alone(Usage *usage)
{
    static const Resource levels[] = {RESOURCE_MEMORY_START_BYTES, RESOURCE_MEMORY_BYTES};
    for (size_t i = 0; i < ARRAY_LEN(levels); i++) {
        usage->known &= ~(UINT32_C(1) << levels[i]);
        usage->values[levels[i]] = 0;
    }
}

static void add_usage(Usage *total, const Usage *usage)
{
    Usage sum = usage->start_ns < total->start_ns ? *usage : *total;
    usage_add(&sum, usage->start_ns < total->start_ns ? total : usage);
    sum.end_ns = MAX(total->end_ns, usage->end_ns);
    *total = sum;
}

int merge_usage(Profile *profile)
{
    CLEANUP(index_deinit) Index index = {0};
    size_t kept = 0;
    VEC_FOREACH (usage, &profile->usage) {
        bool of_process = usage->scope == USAGE_OF_PROCESS;
        if (of_process && profile->processes.items[usage->process].pid == PID_MERGED)
            keep_peak_alone(usage);
        uint64_t hash =
            hash_pair(hash_pair(usage->source, usage->cgroup), of_process ? usage->process : 0);
        Usage *total = NULL;
        INDEX_FOREACH (i, &index, hash)
            if (is_of_same(&profile->usage.items[i], usage))
                total = &profile->usage.items[i];
        if (total) {
            add_usage(total, usage);
        } else {
            TRY(index_add(&index, hash, kept));
            profile->usage.items[kept++] = *usage;
        }
    }
    profile->usage.count = kept;
    return 0;
}

static int import_usage(Import *import)
{
    VEC_FOREACH (usage, &import->from->usage) {
        assert(import->sources.items);
        Usage copy = *usage;
        copy.source = import->sources.items[copy.source];
        TRY(import_text(import, &copy.cgroup));
        if (copy.scope == USAGE_OF_PROCESS)
            copy.process = TRY(import_process(import, copy.process));
        TRY(VEC_PUSH(&import->to->usage, copy));
    }
    return import->coarse ? merge_usage(import->to) : 0;
}

static void widen_span(Profile *to, const Profile *from)
{
    if (to->sources.count == 0)
        to->start_ns = from->start_ns;
    if (from->start_ns < to->start_ns) {
        uint32_t by = seconds_at(from, to->start_ns);
        VEC_FOREACH (bucket, &to->buckets)
            bucket->second = shift(bucket->second, by);
        VEC_FOREACH (loss, &to->losses)
            loss->key.second = shift(loss->key.second, by);
        index_clear(&to->loss_index); /* what is added from now on has other sources */
        to->start_ns = from->start_ns;
    }
    to->end_ns = MAX(to->end_ns, from->end_ns);
}

int merge_add(Merge *merge, Profile *from)
{
    Profile *to = merge->profile;
    TRY(rename_modules(merge, from));
    to->lacks |= from->lacks;
    if (to->sources.count > 0 && (to->lacks & LACKS_START))
        to->lacks |= LACKS_DURATION; /* they may overlap or not */
    widen_span(to, from);

    CLEANUP(import_deinit)
    Import import = {
        .to = to,
        .from = from,
        .coarse = merge->coarse,
        .catalog = {.to = &to->catalog, .from = &from->catalog, .functions_only = merge->coarse}};
    TRY(import_metadata(&import));
    TRY(import_entries(&import, &merge->entries));
    TRY(import_cumulative(&import));
    TRY(import_usage(&import));
    VEC_FOREACH (bucket, &from->buckets) {
        assert(merge->entries.items);
        uint32_t second = shift(bucket->second, seconds_at(to, from->start_ns));
        TRY(VEC_PUSH(&to->buckets,
                     (TimeBucket){merge->entries.items[bucket->entry], second, bucket->count}));
    }
    return 0;
}

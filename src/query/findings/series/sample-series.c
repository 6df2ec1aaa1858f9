#include "query/findings/series/sample-series.h"

#include "common/base/text.h"
#include "common/profile/loss.h"
#include "common/profile/seconds.h"
#include "export/formats/display-name.h"

#define NO_SERIES UINT32_MAX

enum { PID_KTHREADD = 2 };

/* An amount for one second of a series, or of an event. Collector says what each table holds. */
typedef struct PairSum {
    uint32_t id, second;
    double amount;
} PairSum;

typedef struct PairSums {
    VEC(PairSum) list;
    Index index;
} PairSums;

/* The series that an entry's samples count in, and how many seconds of them have no time. */
typedef struct Placement {
    uint32_t program, cgroup;
    double untimed;
} Placement;

typedef struct Collector {
    SeriesSet *set;
    const Profile *profile;
    uint32_t cpu_event;
    U32Vec strings;            /* the set's ids plus one, by the profile's */
    VEC(Placement) placements; /* by entry */
    PairSums sampled, lost;    /* by source_event_id() */
    PairSums timed;            /* by series */
    PairSums untimed;          /* by series, with the source in place of a second */
    PairSums started;          /* by source, with the pid in place of a second */
    VEC(bool) counted;         /* by process */
} Collector;

static void pair_sums_deinit(PairSums *sums)
{
    VEC_DEINIT(&sums->list);
    index_deinit(&sums->index);
}

static void collector_deinit(Collector *collector)
{
    VEC_DEINIT(&collector->strings);
    VEC_DEINIT(&collector->placements);
    VEC_DEINIT(&collector->counted);
    pair_sums_deinit(&collector->sampled);
    pair_sums_deinit(&collector->lost);
    pair_sums_deinit(&collector->timed);
    pair_sums_deinit(&collector->untimed);
    pair_sums_deinit(&collector->started);
}

static PairSum *pair_sums_find(const PairSums *sums, uint32_t id, uint32_t second)
{
    INDEX_FOREACH (i, &sums->index, hash_pair(id, second))
        if (sums->list.items[i].id == id && sums->list.items[i].second == second)
            return &sums->list.items[i];
    return NULL;
}

static int pair_sums_add(PairSums *sums, uint32_t id, uint32_t second, double amount)
{
    PairSum *known = pair_sums_find(sums, id, second);
    if (known)
        known->amount += amount;
    else if (id != NO_SERIES)
        TRY(INDEX_PUSH(&sums->index, hash_pair(id, second), &sums->list,
                       (PairSum){id, second, amount}));
    return 0;
}

uint32_t source_step(const Profile *profile, const Source *source)
{
    return source->step_seconds ?: profile_is_sums(profile) ? STEP_10_MINUTES : STEP_SECOND;
}

uint32_t profile_cpu_event(const Profile *profile)
{
    uint32_t chosen = EVENT_ANY;
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const ProfileEvent *event = &profile->events.items[i];
        if (event->kind == SAMPLE_ON_CPU && event_counts_time(profile, event))
            return i;
        if (event->kind == SAMPLE_ON_CPU && event->frequency_hz > 0 && chosen == EVENT_ANY)
            chosen = i;
    }
    return chosen;
}

double count_seconds(const Profile *profile, uint32_t event, Count count)
{
    const ProfileEvent *of = &profile->events.items[event];
    return of->kind == SAMPLE_WAITING || event_counts_time(profile, of)
               ? count_estimate(count) / NS_PER_S
               : (double)count.samples / (double)of->frequency_hz;
}

/* The kernel cuts the longer names to 15 bytes. */
bool program_is_unjudged(const char *name)
{
    return text_equal(name, "perfsnap") || text_equal(name, "perfsnapd") ||
           text_after(name, "perfsnap-symbol") || text_after(name, "perfsnap-export") ||
           text_after(name, "perfsnap-histor") || text_equal(name, NAME_EXCLUDED) ||
           text_equal(name, NAME_OVERFLOW);
}

static bool is_judged(const Collector *collector, uint32_t event)
{
    return event == collector->cpu_event ||
           collector->profile->events.items[event].kind == SAMPLE_WAITING;
}

static int import_string(Collector *collector, StringId id)
{
    uint32_t *known = &collector->strings.items[id];
    if (*known == 0)
        *known = 1 + (uint32_t)TRY(strings_add(&collector->set->strings,
                                               profile_text(collector->profile, id)));
    return (int)*known - 1;
}

static Span span_of_second(const Profile *profile, uint32_t second)
{
    uint64_t start_ns = seconds_origin_ns(profile) + second * NS_PER_S;
    return (Span){start_ns, start_ns + NS_PER_S};
}

static int add_point(Collector *collector, SeriesKey key, Span span, double amount, uint32_t step)
{
    int position = TRY(series_set_add(collector->set, key));
    return series_add_point(&collector->set->list.items[position], span, amount, step);
}

/* The observed time */

static int observe(Collector *collector, uint32_t position, uint32_t event)
{
    const Profile *profile = collector->profile;
    const Source *source = &profile->sources.items[position];
    bool on_cpu = event == collector->cpu_event;
    SeriesKey key = {on_cpu ? MEASURE_CPU_OBSERVED : MEASURE_WAITING_OBSERVED,
                     .host = TRY(import_string(collector, source->host))};
    Span span = {source->start_ns, source->end_ns};
    uint32_t step = source_step(profile, source);
    TRY(add_point(collector, key, span, span_seconds(span), step));

    VEC_FOREACH (loss, &profile->losses) {
        if (!loss->stalled || loss->key.idle || loss->key.second == SECOND_UNKNOWN ||
            loss->key.source != position || loss->key.event != event || step != STEP_SECOND)
            continue;
        Span stall = span_overlap(span_of_second(profile, loss->key.second), span);
        TRY(add_point(collector, key, stall, -span_seconds(stall), step));
    }
    key.measure = MEASURE_PEAKS_OBSERVED;
    if (on_cpu && source->peak_ns > 0)
        TRY(add_point(collector, key, (Span){source->peak_ns, source->peak_ns + NS_PER_S}, 1,
                      STEP_SECOND));
    return 0;
}

static int add_budget_level(Collector *collector, const Source *source)
{
    if (source->budget_level == BUDGET_FULL_DETAIL)
        return 0;
    SeriesKey key = {MEASURE_BUDGET_LEVEL, .host = TRY(import_string(collector, source->host))};
    int position = TRY(series_set_add(collector->set, key));
    Series *levels = &collector->set->list.items[position];
    if (collector->cpu_event != EVENT_ANY) {
        const ProfileEvent *event = &collector->profile->events.items[collector->cpu_event];
        double period = event->frequency_hz > 0 ? 1 / (double)event->frequency_hz
                                                : (double)event->period / NS_PER_S;
        levels->quantum = MAX(levels->quantum, period);
    }
    return series_add_point(levels, (Span){source->start_ns, source->end_ns}, source->budget_level,
                            source_step(collector->profile, source));
}

/* CPU time and waiting */

static bool is_kernel_thread(const Profile *profile, const Process *process)
{
    return process->pid == 0 || (!process->exe && process->pid == PID_KTHREADD) ||
           text_equal(profile_text(profile, process->lineage.parent), "kthreadd");
}

static int add_sampled_series(Collector *collector, SeriesKey key, const ProfileEntry *entry)
{
    const Profile *profile = collector->profile;
    int position = TRY(series_set_add(collector->set, key));
    Series *series = &collector->set->list.items[position];
    Count one = {.samples = 1, .weight = entry->count.weight / MAX(entry->count.samples, 1)};
    double quantum = count_seconds(profile, entry->key.event, one);
    series->quantum = series->quantum > 0 ? MIN(series->quantum, quantum) : quantum;
    series->of_kernel |= key.name && is_kernel_thread(profile, profile_process_of(profile, entry));
    return position;
}

/* What a kernel thread waits for is some program's work, and shows in that program too. */
static int place_entry(Collector *collector, const ProfileEntry *entry, Placement *placement)
{
    const Profile *profile = collector->profile;
    const Process *process = profile_process_of(profile, entry);
    const char *name = program_name(profile, process);
    bool is_wait = entry->key.wait != WAIT_NONE;
    *placement = (Placement){.program = NO_SERIES, .cgroup = NO_SERIES};
    if (!is_judged(collector, entry->key.event) || entry->key.wait == WAIT_IDLE ||
        program_is_unjudged(name) || (is_wait && is_kernel_thread(profile, process)))
        return 0;

    SeriesKey key = {MEASURE_CGROUP_CPU, .wait = entry->key.wait};
    key.host = TRY(import_string(collector, profile->sources.items[process->source].host));
    key.cgroup = TRY(import_string(collector, entry->key.cgroup));
    if (!is_wait)
        placement->cgroup = TRY(add_sampled_series(collector, key, entry));
    key.measure = is_wait ? MEASURE_WAITING : MEASURE_CPU;
    key.name = TRY(process->name ? import_string(collector, process->name)
                                 : strings_add(&collector->set->strings, name));
    placement->program = TRY(add_sampled_series(collector, key, entry));
    placement->untimed = count_seconds(profile, entry->key.event, entry->count);
    return 0;
}

static uint32_t source_event_id(const Profile *profile, uint32_t source, uint32_t event)
{
    return source * (uint32_t)profile->events.count + event;
}

static uint32_t source_event_of_bucket(const Profile *profile, const TimeBucket *bucket)
{
    const ProfileEntry *entry = &profile->entries.items[bucket->entry];
    return source_event_id(profile, profile_source_of(profile, entry), entry->key.event);
}

/* Sums the lost and the sampled weight of each second. A stall is marked by a lost weight of -1. */
static int sum_losses(Collector *collector)
{
    const Profile *profile = collector->profile;
    VEC_FOREACH (loss, &profile->losses)
        if (loss->key.second != SECOND_UNKNOWN && !loss->key.idle)
            TRY(pair_sums_add(&collector->lost,
                              source_event_id(profile, loss->key.source, loss->key.event),
                              loss->key.second, loss->stalled ? -1 : (double)loss->weight));
    if (collector->lost.list.count == 0)
        return 0;
    VEC_FOREACH (bucket, &profile->buckets)
        TRY(pair_sums_add(&collector->sampled, source_event_of_bucket(profile, bucket),
                          bucket->second, (double)bucket->count.weight));
    return 0;
}

/* Scales a second's samples up by what it lost. A stall is not observed time, so it counts 0. */
static double loss_factor(const Collector *collector, const TimeBucket *bucket)
{
    uint32_t id = source_event_of_bucket(collector->profile, bucket);
    const PairSum *lost = pair_sums_find(&collector->lost, id, bucket->second);
    const PairSum *sampled = pair_sums_find(&collector->sampled, id, bucket->second);
    if (!lost || !sampled || sampled->amount <= 0)
        return 1;
    return lost->amount < 0 ? 0 : 1 + lost->amount / sampled->amount;
}

static int add_bucket(Collector *collector, const TimeBucket *bucket)
{
    const Profile *profile = collector->profile;
    const ProfileEntry *entry = &profile->entries.items[bucket->entry];
    Placement *placement = &collector->placements.items[bucket->entry];
    if (placement->program == NO_SERIES)
        return 0;
    double seconds = count_seconds(profile, entry->key.event, bucket->count);
    if (!entry_is_of_step(profile, entry)) {
        placement->untimed -= seconds;
        seconds *= loss_factor(collector, bucket);
        TRY(pair_sums_add(&collector->timed, placement->cgroup, bucket->second, seconds));
        return pair_sums_add(&collector->timed, placement->program, bucket->second, seconds);
    }
    if (entry->key.wait != WAIT_NONE)
        return 0;
    SeriesKey key = collector->set->list.items[placement->program].key;
    key.measure = MEASURE_PEAK_CPU;
    uint32_t peaks = TRY(add_sampled_series(collector, key, entry));
    return pair_sums_add(&collector->timed, peaks, bucket->second, seconds);
}

/*
 * Adds what an entry has beyond its time buckets. In a window that kept its seconds that is only
 * the estimate of its losses, which loss_factor() has counted already.
 */
static int add_untimed(Collector *collector, const ProfileEntry *entry, const Placement *placement)
{
    const Profile *profile = collector->profile;
    uint32_t position = profile_source_of(profile, entry);
    const Source *source = &profile->sources.items[position];
    if (source->step_seconds == 0 && source->reduced == REDUCED_NOTHING &&
        profile->buckets.count > 0)
        return 0;
    TRY(pair_sums_add(&collector->untimed, placement->cgroup, position, placement->untimed));
    return pair_sums_add(&collector->untimed, placement->program, position, placement->untimed);
}

/* New processes */

static int add_start(Collector *collector, const Process *process, SeriesKey key)
{
    const Profile *profile = collector->profile;
    uint32_t series = TRY(series_set_add(collector->set, key));
    collector->set->list.items[series].quantum = 1;
    if (process->pid == PID_MERGED)
        return pair_sums_add(&collector->untimed, series, process->source, process->merged);
    if (source_step(profile, &profile->sources.items[process->source]) != STEP_SECOND)
        return pair_sums_add(&collector->untimed, series, process->source, 1);
    return pair_sums_add(&collector->timed, series, seconds_at(profile, process->started_ns), 1);
}

/* A fork and its exec are two processes of one pid. Only a sample shows that one was selected. */
static int count_start(Collector *collector, const ProfileEntry *entry, SeriesKey of_program)
{
    const Profile *profile = collector->profile;
    const Process *process = profile_process_of(profile, entry);
    const Source *source = &profile->sources.items[process->source];
    bool *counted = &collector->counted.items[process - profile->processes.items];
    bool is_merged = process->pid == PID_MERGED;
    bool is_new = process->started_ns >= source->start_ns && process->started_ns < source->end_ns;
    if (*counted || !(is_merged || is_new) || is_kernel_thread(profile, process))
        return 0;
    *counted = true;
    SeriesKey key = {MEASURE_PROGRAM_STARTS, of_program.host, of_program.cgroup,
                     .name = of_program.name};
    TRY(add_start(collector, process, key));
    if (!is_merged && pair_sums_find(&collector->started, process->source, process->pid))
        return 0;
    TRY(pair_sums_add(&collector->started, process->source, process->pid, 1));
    key.measure = MEASURE_STARTS;
    key.name = TRY(import_string(collector, process->lineage.ancestor ?: process->lineage.parent));
    return add_start(collector, process, key);
}

static int add_points(const Collector *collector)
{
    const Profile *profile = collector->profile;
    Series *all = collector->set->list.items;
    VEC_FOREACH (sum, &collector->timed.list)
        TRY(series_add_point(&all[sum->id], span_of_second(profile, sum->second), sum->amount,
                             STEP_SECOND));
    VEC_FOREACH (sum, &collector->untimed.list) {
        const Source *source = &profile->sources.items[sum->second];
        TRY(series_add_point(&all[sum->id], (Span){source->start_ns, source->end_ns}, sum->amount,
                             source_step(profile, source)));
    }
    return 0;
}

int series_add_samples(SeriesSet *set, const Profile *profile)
{
    CLEANUP(collector_deinit)
    Collector collector = {.set = set, .profile = profile, .cpu_event = profile_cpu_event(profile)};
    TRY(VEC_EXTEND(&collector.strings, strings_count(&profile->catalog.strings)));
    TRY(VEC_EXTEND(&collector.placements, profile->entries.count));
    TRY(VEC_EXTEND(&collector.counted, profile->processes.count));
    for (uint32_t source = 0; source < profile->sources.count; source++)
        for (uint32_t event = 0; event < profile->events.count; event++)
            if (is_judged(&collector, event) && profile_has_sampled(profile, source, event))
                TRY(observe(&collector, source, event));
    VEC_FOREACH (source, &profile->sources)
        TRY(add_budget_level(&collector, source));

    for (size_t i = 0; i < profile->entries.count; i++)
        TRY(place_entry(&collector, &profile->entries.items[i], &collector.placements.items[i]));
    TRY(sum_losses(&collector));
    VEC_FOREACH (bucket, &profile->buckets)
        TRY(add_bucket(&collector, bucket));
    VEC_FOREACH (placement, &collector.placements) {
        const ProfileEntry *entry = &profile->entries.items[placement - collector.placements.items];
        if (placement->program == NO_SERIES)
            continue;
        TRY(add_untimed(&collector, entry, placement));
        TRY(count_start(&collector, entry, set->list.items[placement->program].key));
    }
    return add_points(&collector);
}

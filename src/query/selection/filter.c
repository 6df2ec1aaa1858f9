/*
 * Time is cut at the profile's own seconds, at the one nearest to each bound. A span's share of the
 * samples without a second is the difference of two running totals, so adjacent spans add up
 * exactly.
 */
#include "query/selection/filter.h"

#include <assert.h>

#include "common/base/clock.h"
#include "query/selection/span.h"

#define DROPPED UINT32_MAX

/* An entry's samples that have a second. */
typedef struct TimedSamples {
    Count within, all;
} TimedSamples;

typedef enum Match { MATCH_UNTRIED, MATCH_YES, MATCH_NO } Match;

typedef struct Filter {
    const Selection *selection;
    Profile *profile;
    uint64_t seconds;                /* in the profile */
    uint64_t first, end;             /* the seconds that are kept */
    U32Vec sources, events, entries; /* the new positions, or DROPPED */
    U32Vec processes;                /* 1 for those that are chosen */
    VEC(Match) cgroups;              /* by StringId */
    VEC(TimedSamples) timed;         /* by entry; empty if no time is cut */
    U32Vec partial;                  /* by old source: 1 if the CPUs' counts no longer hold */
    FilterCounts *counts;
} Filter;

static void filter_deinit(Filter *filter)
{
    VEC_DEINIT(&filter->sources);
    VEC_DEINIT(&filter->events);
    VEC_DEINIT(&filter->processes);
    VEC_DEINIT(&filter->cgroups);
    VEC_DEINIT(&filter->entries);
    VEC_DEINIT(&filter->timed);
    VEC_DEINIT(&filter->partial);
}

/* How many of the profile's seconds lie before a time. */
static uint64_t seconds_before(const Filter *filter, uint64_t ns)
{
    const Profile *profile = filter->profile;
    if (ns <= profile->start_ns)
        return 0;
    return ns >= profile->end_ns ? filter->seconds
                                 : (ns - profile->start_ns + NS_PER_S / 2) / NS_PER_S;
}

static Span kept_span(const Filter *filter)
{
    const Profile *profile = filter->profile;
    return (Span){profile->start_ns + filter->first * NS_PER_S,
                  MIN(profile->start_ns + filter->end * NS_PER_S, profile->end_ns)};
}

static bool cuts_time(const Filter *filter)
{
    return filter->first > 0 || filter->end < filter->seconds;
}

/* Returns whether anything is chosen. */
static int choose(Filter *filter)
{
    const Profile *profile = filter->profile;
    Span span = kept_span(filter);
    uint32_t sources = 0;
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const Source *source = &profile->sources.items[i];
        bool within = !cuts_time(filter) ||
                      (source->start_ns < span.end_ns && source->end_ns > span.start_ns);
        bool chosen = within && match_source(filter->selection, profile, i);
        TRY(VEC_PUSH(&filter->sources, chosen ? sources++ : DROPPED));
    }
    uint32_t events = 0;
    VEC_FOREACH (event, &profile->events) {
        bool chosen = match_event(filter->selection, profile, event) &&
                      !(filter->selection->one_event && events > 0);
        TRY(VEC_PUSH(&filter->events, chosen ? events++ : DROPPED));
    }
    VEC_FOREACH (process, &profile->processes) {
        assert(filter->sources.items);
        bool chosen = filter->sources.items[process->source] != DROPPED &&
                      match_process(filter->selection, profile, process);
        TRY(VEC_PUSH(&filter->processes, chosen));
    }
    return sources > 0 && (events > 0 || filter->selection->events.count == 0);
}

static int count_timed(Filter *filter)
{
    TRY(VEC_EXTEND(&filter->timed, filter->profile->entries.count));
    VEC_FOREACH (bucket, &filter->profile->buckets) {
        TimedSamples *timed = &filter->timed.items[bucket->entry];
        count_add(&timed->all, bucket->count);
        if (bucket->second >= filter->first && bucket->second < filter->end)
            count_add(&timed->within, bucket->count);
    }
    return 0;
}

static uint64_t scale(uint64_t value, uint64_t part, uint64_t whole, uint64_t rounding)
{
    return (uint64_t)(((unsigned __int128)value * part + rounding) / whole);
}

/* Samples without a second are spread evenly over their source; `phase` varies the rounding. */
static uint64_t untimed_before(const Filter *filter, const Source *source, uint64_t samples,
                               uint64_t second, uint64_t phase)
{
    uint64_t first = MIN(seconds_before(filter, source->start_ns), filter->seconds - 1);
    uint64_t length = MAX(seconds_before(filter, source->end_ns), first + 1) - first;
    assert(length > 0);
    return scale(samples, MIN(second - MIN(second, first), length), length, phase % length);
}

/* Returns how many of the remaining samples are estimated. */
static uint64_t cut_time(const Filter *filter, uint32_t position, const Source *source,
                         Count *count)
{
    const TimedSamples *timed = &filter->timed.items[position];
    Count untimed = {count->samples - MIN(timed->all.samples, count->samples),
                     count->weight - MIN(timed->all.weight, count->weight)};
    uint64_t phase = stable_hash_pair(position, untimed.samples);
    Count estimated =
        count_slice(untimed, untimed_before(filter, source, untimed.samples, filter->first, phase),
                    untimed_before(filter, source, untimed.samples, filter->end, phase));
    *count = timed->within;
    count_add(count, estimated);
    return estimated.samples;
}

static bool contains_any(const char *name, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(name, *parts))
            return true;
    return false;
}

/*
 * The innermost frame that is recognized decides. Seen from a pid namespace, every task outside it
 * is pid 0 too, so what is not recognized is kept; but a kernel that hides its names is idle.
 */
static bool entry_is_idle(const Profile *profile, const ProfileEntry *entry)
{
    static const char *const interrupts[] = {
        "sysvec_",       "common_interrupt", "softirq", "el1h_64_irq",
        "el1_interrupt", "handle_irq",       NULL,
    };
    static const char *const idling[] = {
        "idle", "safe_halt", "cpu_startup_entry", "cstate_enter", "cpu_suspend", NULL,
    };
    const Thread *thread = &profile->threads.items[entry->key.thread];
    if (profile->processes.items[thread->process].pid != 0)
        return false;

    const Catalog *catalog = &profile->catalog;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    bool all_hidden = true;
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Location *location = &catalog->locations.items[profile_frames(profile, stack)[i]];
        const Symbol *symbol = &catalog->symbols.items[location->symbol];
        const char *module = catalog_text(catalog, catalog->modules.items[symbol->module].name);
        const char *name = catalog_text(catalog, symbol->name);
        if (module[0] != '[' || contains_any(name, interrupts))
            return false;
        if (contains_any(name, idling))
            return true;
        all_hidden &= !symbol->resolved && text_equal(module, MODULE_KERNEL);
    }
    return all_hidden;
}

static bool drops_as_idle(const Filter *filter, const ProfileEntry *entry)
{
    return filter->selection->without_idle &&
           !(filter->selection->keep_cpus && entry->key.cpu == CPU_ANY) &&
           entry_is_idle(filter->profile, entry);
}

static bool is_cgroup_chosen(Filter *filter, StringId cgroup)
{
    Match *match = &filter->cgroups.items[cgroup];
    if (*match == MATCH_UNTRIED)
        *match = match_cgroup(filter->selection, profile_text(filter->profile, cgroup)) ? MATCH_YES
                                                                                        : MATCH_NO;
    return *match == MATCH_YES;
}

static Count select_count(Filter *filter, uint32_t position)
{
    const Profile *profile = filter->profile;
    const ProfileEntry *entry = &profile->entries.items[position];
    if (filter->events.items[entry->key.event] == DROPPED || entry->count.samples == 0)
        return (Count){0};

    uint32_t process = profile->threads.items[entry->key.thread].process;
    uint32_t source = profile->processes.items[process].source;
    bool chosen = filter->processes.items[process] && is_cgroup_chosen(filter, entry->key.cgroup);
    Count count = chosen ? entry->count : (Count){0};
    uint64_t estimated = 0;
    if (count.samples > 0 && cuts_time(filter))
        estimated = cut_time(filter, position, &profile->sources.items[source], &count);
    if (count.samples > 0 && drops_as_idle(filter, entry))
        filter->counts->idle += TAKE(count).samples;
    else
        filter->counts->estimated += estimated;
    filter->partial.items[source] |= count.samples != entry->count.samples;
    return count;
}

static int keep_entries(Filter *filter)
{
    Profile *profile = filter->profile;
    TRY(VEC_EXTEND(&filter->cgroups, strings_count(&profile->catalog.strings)));
    TRY(VEC_EXTEND(&filter->partial, profile->sources.count));
    TRY(VEC_EXTEND(&filter->entries, profile->entries.count));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        ProfileEntry entry = {profile->entries.items[i].key, select_count(filter, i)};
        entry.key.event = filter->events.items[entry.key.event];
        filter->entries.items[i] = entry.count.samples > 0 ? kept : DROPPED;
        if (entry.count.samples > 0)
            profile->entries.items[kept++] = entry;
    }
    profile->entries.count = kept;
    return 0;
}

static void keep_buckets(const Filter *filter)
{
    Profile *profile = filter->profile;
    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets) {
        uint32_t entry = filter->entries.items[bucket->entry];
        bool within = bucket->second >= filter->first && bucket->second < filter->end;
        if (entry != DROPPED && (within || !cuts_time(filter)))
            profile->buckets.items[kept++] =
                (TimeBucket){entry, bucket->second - (uint32_t)filter->first, bucket->count};
    }
    profile->buckets.count = kept;
}

/* Where only some of a source's samples stay, its CPUs get those that the entries give them. */
static int recount_cpus(const Filter *filter)
{
    Profile *profile = filter->profile;
    AUTO_VEC __typeof__(profile->cpus) old = TAKE(profile->cpus);
    index_clear(&profile->cpu_index);
    VEC_FOREACH (cpu, &old) {
        cpu->samples = filter->partial.items[cpu->source] ? 0 : cpu->samples;
        cpu->source = filter->sources.items[cpu->source];
        cpu->event = filter->events.items[cpu->event];
        if (cpu->source != DROPPED && cpu->event != DROPPED)
            TRY(profile_add_cpu(profile, cpu));
    }
    VEC_FOREACH (entry, &profile->entries) {
        uint32_t process = profile->threads.items[entry->key.thread].process;
        uint32_t source = profile->processes.items[process].source;
        CpuCount cpu = {.event = entry->key.event,
                        .source = filter->sources.items[source],
                        .cpu = (uint32_t)entry->key.cpu,
                        .samples = entry->count.samples};
        if (filter->partial.items[source])
            TRY(profile_add_cpu(profile, &cpu));
    }
    return 0;
}

static void keep_metadata(const Filter *filter)
{
    Profile *profile = filter->profile;
    Span span = kept_span(filter);
    profile->sources.count = profile->events.count = 0;
    for (size_t i = 0; i < filter->sources.count; i++) {
        Source source = profile->sources.items[i];
        if (cuts_time(filter)) {
            source.start_ns = MAX(source.start_ns, span.start_ns);
            source.end_ns = MIN(source.end_ns, span.end_ns);
        }
        if (filter->sources.items[i] != DROPPED)
            profile->sources.items[profile->sources.count++] = source;
    }
    for (size_t i = 0; i < filter->events.count; i++)
        if (filter->events.items[i] != DROPPED)
            profile->events.items[profile->events.count++] = profile->events.items[i];

    size_t labels = 0;
    VEC_FOREACH (label, &profile->labels) {
        label->source = filter->sources.items[label->source];
        if (label->source != DROPPED)
            profile->labels.items[labels++] = *label;
    }
    profile->labels.count = labels;
    VEC_FOREACH (process, &profile->processes) {
        uint32_t source = filter->sources.items[process->source];
        process->source = source != DROPPED ? source : 0; /* it has no entries left */
    }
    profile->start_ns = span.start_ns;
    profile->end_ns = span.end_ns;
}

int filter_apply(const Selection *selection, Profile *profile, FilterCounts *counts)
{
    CLEANUP(filter_deinit)
    Filter filter = {.selection = selection, .profile = profile, .counts = counts};
    filter.seconds = MAX((profile->end_ns - profile->start_ns + NS_PER_S - 1) / NS_PER_S, 1);
    filter.first = seconds_before(&filter, selection->since_ns);
    filter.end = seconds_before(&filter, selection->until_ns ?: UINT64_MAX);
    if (filter.first >= filter.end)
        return 0;
    if (selection->whole_files) {
        filter.first = 0;
        filter.end = filter.seconds;
    }
    if (!TRY(choose(&filter)))
        return 0;

    if (cuts_time(&filter))
        TRY(count_timed(&filter));
    TRY(keep_entries(&filter));
    keep_buckets(&filter);
    TRY(recount_cpus(&filter));
    keep_metadata(&filter);
    return 1;
}

/*
 * Time is cut first, at the whole second nearest to each bound. A span's share of the samples
 * without a second is the difference of two running totals, so adjacent spans add up exactly. Then
 * the span's losses are shared among all its samples, and only then are samples chosen.
 */
#include "query/selection/filter.h"

#include <assert.h>

#include "common/profile/idle.h"
#include "common/profile/loss.h"
#include "common/profile/seconds.h"
#include "query/selection/span-text.h"

#define DROPPED UINT32_MAX

/* An entry's samples that have a second. */
typedef struct TimedSamples {
    Count within, all;
    uint64_t estimated; /* of the others, those that the span gets */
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
    U64Vec symbol_hashes;            /* of their names; likewise */
    U32Vec partial;                  /* by old source: 1 if the CPUs' counts no longer hold */
    Profile chosen;                  /* only its losses: those of the chosen entries */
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
    VEC_DEINIT(&filter->symbol_hashes);
    VEC_DEINIT(&filter->partial);
    profile_deinit(&filter->chosen);
}

/* How many of the profile's seconds lie before a time. */
static uint64_t seconds_before(const Filter *filter, uint64_t ns)
{
    const Profile *profile = filter->profile;
    if (ns <= profile->start_ns)
        return 0;
    return ns >= profile->end_ns ? filter->seconds : seconds_at(profile, ns + NS_PER_S / 2);
}

static Span kept_span(const Filter *filter)
{
    const Profile *profile = filter->profile;
    uint64_t origin_ns = seconds_origin_ns(profile);
    return (Span){MAX(origin_ns + filter->first * NS_PER_S, profile->start_ns),
                  MIN(origin_ns + filter->end * NS_PER_S, profile->end_ns)};
}

static bool cuts_time(const Filter *filter)
{
    return filter->first > 0 || filter->end < filter->seconds;
}

static bool keeps_second(const Filter *filter, uint32_t second)
{
    return !cuts_time(filter) || (second >= filter->first && second < filter->end);
}

/* In a merged file, an event may have been sampled only at other times or on other hosts. */
static bool is_sampled_elsewhere(const Filter *filter, uint32_t event)
{
    bool is_sampled = false;
    VEC_FOREACH (cpu, &filter->profile->cpus) {
        assert(filter->sources.items);
        if (cpu->event == event && filter->sources.items[cpu->source] != DROPPED)
            return false;
        is_sampled |= cpu->event == event;
    }
    return is_sampled;
}

/* Returns a FilterResult. */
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
                      !is_sampled_elsewhere(filter, (uint32_t)(event - profile->events.items)) &&
                      !(filter->selection->one_event && events > 0);
        TRY(VEC_PUSH(&filter->events, chosen ? events++ : DROPPED));
    }
    VEC_FOREACH (process, &profile->processes) {
        assert(filter->sources.items);
        bool chosen = filter->sources.items[process->source] != DROPPED &&
                      match_process(filter->selection, profile, process);
        TRY(VEC_PUSH(&filter->processes, chosen));
    }
    if (sources == 0)
        return FILTER_NOTHING;
    return events > 0 || filter->selection->events.count == 0 ? FILTER_SELECTED : FILTER_NO_EVENT;
}

static int count_timed(Filter *filter)
{
    TRY(VEC_EXTEND(&filter->timed, filter->profile->entries.count));
    VEC_FOREACH (bucket, &filter->profile->buckets) {
        TimedSamples *timed = &filter->timed.items[bucket->entry];
        count_add(&timed->all, bucket->count);
        if (keeps_second(filter, bucket->second))
            count_add(&timed->within, bucket->count);
    }
    return 0;
}

/* How much of a source's time lies before an instant, less a step's busiest second. */
static uint64_t untimed_ns(const Source *source, uint64_t ns)
{
    ns = MAX(MIN(ns, source->end_ns), source->start_ns);
    uint64_t peak_start_ns = MAX(source->peak_ns, source->start_ns);
    uint64_t peak_end_ns = source->peak_ns > 0 ? MIN(source->peak_ns + NS_PER_S, ns) : 0;
    return ns - source->start_ns - (peak_end_ns - MIN(peak_start_ns, peak_end_ns));
}

/* What has no second is spread evenly over that time; `phase` varies the rounding. */
static uint64_t untimed_before(const Source *source, uint64_t amount, uint64_t ns, uint64_t phase)
{
    uint64_t length_ns = untimed_ns(source, source->end_ns);
    if (length_ns == 0)
        return ns > source->start_ns ? amount : 0;
    return (uint64_t)(((unsigned __int128)amount * untimed_ns(source, ns) + phase % length_ns) /
                      length_ns);
}

static uint64_t untimed_within(const Source *source, uint64_t amount, Span span)
{
    return untimed_before(source, amount, span.end_ns, 0) -
           untimed_before(source, amount, span.start_ns, 0);
}

static int hash_symbols(Filter *filter)
{
    VEC_FOREACH (symbol, &filter->profile->catalog.symbols) {
        const char *name = profile_text(filter->profile, symbol->name);
        TRY(VEC_PUSH(&filter->symbol_hashes, stable_hash_bytes(name, strlen(name))));
    }
    return 0;
}

/* It does not depend on positions, as a snapshot and the history order their entries differently.
 */
static uint64_t phase_of(const Filter *filter, const ProfileEntry *entry)
{
    const Profile *profile = filter->profile;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    uint64_t phase = stable_hash_pair(profile->threads.items[entry->key.thread].tid,
                                      profile->start_ns + (uint32_t)entry->key.cpu);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Location *location =
            &profile->catalog.locations.items[profile_frames(profile, stack)[i]];
        phase = stable_hash_pair(phase,
                                 filter->symbol_hashes.items[location->symbol] + location->offset);
    }
    return phase;
}

static void cut_entry(Filter *filter, uint32_t position)
{
    ProfileEntry *entry = &filter->profile->entries.items[position];
    uint32_t source_position = profile_source_of(filter->profile, entry);
    const Source *source = &filter->profile->sources.items[source_position];
    TimedSamples *timed = &filter->timed.items[position];
    Count whole = entry->count;
    Count untimed = {.samples = whole.samples - MIN(timed->all.samples, whole.samples),
                     .weight = whole.weight - MIN(timed->all.weight, whole.weight),
                     .missed = whole.missed - MIN(timed->all.missed, whole.missed)};

    Span span = kept_span(filter);
    uint64_t phase = untimed.samples > 0 ? phase_of(filter, entry) : 0;
    entry->count =
        count_slice(untimed, untimed_before(source, untimed.samples, span.start_ns, phase),
                    untimed_before(source, untimed.samples, span.end_ns, phase));
    timed->estimated = entry->count.samples;
    count_add(&entry->count, timed->within);
    if (filter->events.items[entry->key.event] != DROPPED)
        filter->partial.items[source_position] |= entry->count.samples != whole.samples;
}

/* The Losses do not say on which CPU they were, so each CPU keeps the same share of its counts. */
static void cut_cpus(Profile *profile, SourceTotals *whole, SourceTotals *kept)
{
    VEC_FOREACH (cpu, &profile->cpus) {
        size_t i = cpu->source * profile->events.count + cpu->event;
        uint64_t lost = MIN(share_of(cpu->lost, kept[i].placed, whole[i].lost), cpu->lost);
        whole[i].lost -= cpu->lost;
        kept[i].placed -= lost;
        cpu->lost = lost;
        if (whole[i].throttled_ns > 0)
            cpu->throttled = share_of(cpu->throttled, kept[i].throttled_ns, whole[i].throttled_ns);
    }
}

static int cut_losses(const Filter *filter)
{
    Profile *profile = filter->profile;
    size_t count = profile->sources.count * profile->events.count;
    AUTO_FREE SourceTotals *totals = TRY_ALLOC(calloc(2 * count + 1, sizeof(*totals)));
    profile_sum_sources(profile, totals);

    Span span = kept_span(filter);
    size_t kept = 0;
    VEC_FOREACH (loss, &profile->losses) {
        const Source *source = &profile->sources.items[loss->key.source];
        if (loss->key.second == SECOND_UNKNOWN)
            loss->weight = untimed_within(source, loss->weight, span);
        if (loss->key.second == SECOND_UNKNOWN && source->step_seconds > 0) {
            loss->samples = untimed_within(source, loss->samples, span);
            loss->throttled_ns = untimed_within(source, loss->throttled_ns, span);
        }
        if (loss->key.second == SECOND_UNKNOWN || keeps_second(filter, loss->key.second))
            profile->losses.items[kept++] = *loss;
    }
    profile->losses.count = kept;

    profile_sum_sources(profile, totals + count);
    cut_cpus(profile, totals, totals + count);
    return 0;
}

static int cut_time(Filter *filter)
{
    Profile *profile = filter->profile;
    TRY(count_timed(filter));
    TRY(hash_symbols(filter));
    for (uint32_t i = 0; i < profile->entries.count; i++)
        cut_entry(filter, i);

    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        if (keeps_second(filter, bucket->second))
            profile->buckets.items[kept++] = *bucket;
    profile->buckets.count = kept;
    return profile->losses.count > 0 ? cut_losses(filter) : 0;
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

static bool is_chosen(Filter *filter, uint32_t thread, StringId cgroup)
{
    return filter->processes.items[filter->profile->threads.items[thread].process] &&
           is_cgroup_chosen(filter, cgroup);
}

static bool choose_entry(Filter *filter, uint32_t position)
{
    const Profile *profile = filter->profile;
    const ProfileEntry *entry = &profile->entries.items[position];
    if (filter->events.items[entry->key.event] == DROPPED || entry->count.samples == 0)
        return false;

    bool chosen = is_chosen(filter, entry->key.thread, entry->key.cgroup);
    if (chosen && drops_as_idle(filter, entry)) {
        filter->counts->idle += entry->count.samples;
        chosen = false;
    }
    uint32_t source = profile_source_of(profile, entry);
    uint64_t estimated = chosen && cuts_time(filter) ? filter->timed.items[position].estimated : 0;
    filter->counts->estimated += estimated;
    if (profile->sources.items[source].step_seconds > 0)
        filter->counts->estimated_in_steps += estimated;
    filter->partial.items[source] |= !chosen;
    return chosen;
}

static int choose_entries(Filter *filter)
{
    const Profile *profile = filter->profile;
    TRY(VEC_EXTEND(&filter->cgroups, strings_count(&profile->catalog.strings)));
    TRY(VEC_EXTEND(&filter->entries, profile->entries.count));
    uint32_t kept = 0;
    for (uint32_t i = 0; i < profile->entries.count; i++)
        filter->entries.items[i] = choose_entry(filter, i) ? kept++ : DROPPED;
    return 0;
}

static int keep_loss(Filter *filter, Loss loss)
{
    loss.key.event = filter->events.items[loss.key.event];
    loss.key.source = filter->sources.items[loss.key.source];
    if (loss.key.second != SECOND_UNKNOWN)
        loss.key.second -= (uint32_t)filter->first;
    if (loss.key.event == DROPPED || loss.key.source == DROPPED)
        return 0;
    return profile_add_loss(&filter->chosen, &loss);
}

static int add_missed(void *context, const Loss *loss, uint32_t entry, uint64_t weight)
{
    Filter *filter = context;
    if (filter->entries.items[entry] == DROPPED)
        return 0;
    filter->profile->entries.items[entry].count.missed += weight;
    return keep_loss(filter, (Loss){loss->key, .weight = weight});
}

/* A loss keeps its counts, but only the weight that falls to the chosen entries. */
static int keep_losses(Filter *filter)
{
    Profile *profile = filter->profile;
    VEC_FOREACH (loss, &profile->losses)
        TRY(keep_loss(filter, (Loss){loss->key, loss->samples, loss->throttled_ns,
                                     .stalled = loss->stalled}));
    TRY(loss_share_out(profile, add_missed, filter));
    VEC_DEINIT(&profile->losses);
    profile->losses = TAKE(filter->chosen.losses);
    return 0;
}

static void keep_entries(const Filter *filter)
{
    Profile *profile = filter->profile;
    profile->entries.count = 0;
    for (size_t i = 0; i < filter->entries.count; i++) {
        ProfileEntry entry = profile->entries.items[i];
        entry.key.event = filter->events.items[entry.key.event];
        if (filter->entries.items[i] != DROPPED)
            profile->entries.items[profile->entries.count++] = entry;
    }

    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets) {
        uint32_t entry = filter->entries.items[bucket->entry];
        if (entry != DROPPED)
            profile->buckets.items[kept++] =
                (TimeBucket){entry, bucket->second - (uint32_t)filter->first, bucket->count};
    }
    profile->buckets.count = kept;
}

/* Sums lie wholly within the span, so no time is cut from them. */
static void keep_cumulative(Filter *filter)
{
    Profile *profile = filter->profile;
    size_t kept = 0;
    VEC_FOREACH (total, &profile->cumulative) {
        total->event = filter->events.items[total->event];
        if (total->event != DROPPED && is_chosen(filter, total->thread, total->cgroup) &&
            !(filter->selection->without_idle && cumulative_is_idle(profile, total)))
            profile->cumulative.items[kept++] = *total;
    }
    profile->cumulative.count = kept;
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
        if (source.peak_ns + NS_PER_S <= source.start_ns || source.peak_ns >= source.end_ns)
            source.peak_ns = 0;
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
    filter.seconds = (uint64_t)seconds_last(profile, profile->start_ns, profile->end_ns) + 1;
    filter.first = seconds_before(&filter, selection->since_ns);
    filter.end = seconds_before(&filter, selection->until_ns ?: UINT64_MAX);
    if (filter.first >= filter.end)
        return FILTER_NOTHING;
    if (selection->whole_files) {
        filter.first = 0;
        filter.end = filter.seconds;
    }
    int result = TRY(choose(&filter));
    if (result == FILTER_NOTHING)
        return result;

    TRY(loss_mark_stalls(profile));
    TRY(loss_place_rest(profile));
    TRY(VEC_EXTEND(&filter.partial, profile->sources.count));
    if (cuts_time(&filter))
        TRY(cut_time(&filter));
    TRY(choose_entries(&filter));
    TRY(keep_losses(&filter));
    keep_entries(&filter);
    keep_cumulative(&filter);
    TRY(recount_cpus(&filter));
    keep_metadata(&filter);
    return result;
}

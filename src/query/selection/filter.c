/*
 * Time is cut first, at the whole second nearest to each bound. A span gets its share of the
 * samples without a second (spread.h), and adjacent spans add up exactly. Then
 * the span's losses are shared among all its samples, and only then are samples chosen.
 */
#include "query/selection/filter.h"

#include <assert.h>

#include "common/base/sort.h"
#include "common/profile/idle.h"
#include "common/profile/loss.h"
#include "common/profile/seconds.h"
#include "query/selection/span-text.h"
#include "query/selection/spread.h"
#include "query/selection/usage-filter.h"

#define DROPPED UINT32_MAX

typedef struct TimedSamples {
    Count all;          /* an entry's samples that have a second */
    Count within;       /* those that the span gets, with a second or without */
    uint64_t estimated; /* the latter alone */
} TimedSamples;

/* An entry's samples that have no second. */
typedef struct UntimedSamples {
    uint32_t entry, source, event;
    uint64_t program_hash, thread_hash, stack_hash;
    Count count;
} UntimedSamples;

typedef VEC(UntimedSamples) UntimedList;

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
    U32Vec partial;                  /* by old source: the kinds whose CpuCounts no longer hold */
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

static SampleKind kind_of(const Filter *filter, uint32_t old_event)
{
    return filter->profile->events.items[old_event].kind;
}

static void mark_partial(Filter *filter, const ProfileEntry *entry)
{
    filter->partial.items[profile_source_of(filter->profile, entry)] |=
        1U << kind_of(filter, entry->key.event);
}

static bool is_partial(const Filter *filter, uint32_t old_source, uint32_t old_event)
{
    return filter->partial.items[old_source] >> kind_of(filter, old_event) & 1;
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
    bool has_event =
        filter->selection->events.count == 0 && filter->selection->kind == SAMPLE_ON_CPU;
    VEC_FOREACH (event, &profile->events) {
        bool chosen = match_event(filter->selection, profile, event) &&
                      !is_sampled_elsewhere(filter, (uint32_t)(event - profile->events.items)) &&
                      !(filter->selection->one_event && events > 0);
        TRY(VEC_PUSH(&filter->events, chosen ? events++ : DROPPED));
        has_event |= chosen && event->kind == filter->selection->kind;
    }
    VEC_FOREACH (process, &profile->processes) {
        assert(filter->sources.items);
        bool chosen = filter->sources.items[process->source] != DROPPED &&
                      match_process(filter->selection, profile, process);
        TRY(VEC_PUSH(&filter->processes, chosen));
    }
    if (sources == 0)
        return FILTER_NOTHING;
    return has_event ? FILTER_SELECTED : FILTER_NO_EVENT;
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

/* What has no second is spread evenly over that time. */
static uint64_t untimed_before(const Source *source, uint64_t amount, uint64_t ns)
{
    uint64_t length_ns = untimed_ns(source, source->end_ns);
    if (length_ns == 0)
        return ns > source->start_ns ? amount : 0;
    return (uint64_t)(((unsigned __int128)amount * untimed_ns(source, ns)) / length_ns);
}

static uint64_t untimed_within(const Source *source, uint64_t amount, Span span)
{
    return untimed_before(source, amount, span.end_ns) -
           untimed_before(source, amount, span.start_ns);
}

static int hash_symbols(Filter *filter)
{
    VEC_FOREACH (symbol, &filter->profile->catalog.symbols)
        TRY(VEC_PUSH(&filter->symbol_hashes, profile_hash_text(filter->profile, symbol->name)));
    return 0;
}

static uint64_t hash_stack(const Filter *filter, const ProfileEntry *entry)
{
    const Profile *profile = filter->profile;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    uint64_t hash = stable_hash_pair(profile->start_ns, (uint32_t)entry->key.cpu);
    if (entry->key.wait != WAIT_NONE)
        hash = stable_hash_pair(hash, entry->key.wait + profile_hash_text(profile, entry->key.on));
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Location *location =
            &profile->catalog.locations.items[profile_frames(profile, stack)[i]];
        hash = stable_hash_pair(hash,
                                filter->symbol_hashes.items[location->symbol] + location->offset);
    }
    return hash;
}

static int list_untimed(const Filter *filter, UntimedList *list)
{
    const Profile *profile = filter->profile;
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        Count whole = entry->count, timed = filter->timed.items[i].all;
        if (whole.samples <= timed.samples)
            continue;
        const Thread *thread = &profile->threads.items[entry->key.thread];
        const Process *process = &profile->processes.items[thread->process];
        UntimedSamples untimed = {
            .entry = i,
            .source = process->source,
            .event = entry->key.event,
            .program_hash = profile_hash_text(profile, process->name),
            .thread_hash =
                stable_hash_pair(thread->tid, profile_hash_text(profile, entry->key.cgroup)),
            .stack_hash = hash_stack(filter, entry),
            .count = {.samples = whole.samples - timed.samples,
                      .weight = whole.weight - MIN(timed.weight, whole.weight),
                      .missed = whole.missed - MIN(timed.missed, whole.missed)},
        };
        TRY(VEC_PUSH(list, untimed));
    }
    return 0;
}

/* Not by position, as a snapshot and the history order their entries differently. */
static int compare_untimed(const void *left, const void *right)
{
    const UntimedSamples *a = left, *b = right;
    return COMPARE(a->source, b->source) ?: COMPARE(a->event, b->event)
        ?: COMPARE(a->program_hash, b->program_hash) ?: COMPARE(a->thread_hash, b->thread_hash)
        ?: COMPARE(a->stack_hash, b->stack_hash) ?: COMPARE(a->count.samples, b->count.samples);
}

/* Cuts those of the first one's source and event, and returns how many they are. */
static size_t cut_untimed(Filter *filter, const UntimedSamples *list, size_t left)
{
    size_t count = 0;
    uint64_t samples = 0;
    while (count < left && list[count].source == list->source && list[count].event == list->event)
        samples += list[count++].count.samples;

    const Source *source = &filter->profile->sources.items[list->source];
    uint64_t first_slot = untimed_before(source, samples, kept_span(filter).start_ns);
    uint64_t end_slot = untimed_before(source, samples, kept_span(filter).end_ns);
    Spread spread = spread_of(samples);
    uint64_t first = 0;
    for (size_t i = 0; i < count; i++) {
        Count whole = list[i].count;
        Count share = count_slice(whole, spread_count(spread, first, whole.samples, first_slot),
                                  spread_count(spread, first, whole.samples, end_slot));
        TimedSamples *timed = &filter->timed.items[list[i].entry];
        timed->estimated = share.samples;
        count_add(&timed->within, share);
        first += whole.samples;
    }
    return count;
}

static int cut_entries(Filter *filter)
{
    Profile *profile = filter->profile;
    AUTO_VEC UntimedList untimed = {0};
    TRY(list_untimed(filter, &untimed));
    VEC_SORT(&untimed, compare_untimed);
    for (size_t i = 0; i < untimed.count;)
        i += cut_untimed(filter, &untimed.items[i], untimed.count - i);

    for (size_t i = 0; i < profile->entries.count; i++) {
        ProfileEntry *entry = &profile->entries.items[i];
        Count kept = filter->timed.items[i].within;
        if (filter->events.items[entry->key.event] != DROPPED &&
            kept.samples != entry->count.samples)
            mark_partial(filter, entry);
        entry->count = kept;
    }
    return 0;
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
    TRY(cut_entries(filter));

    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        if (keeps_second(filter, bucket->second))
            profile->buckets.items[kept++] = *bucket;
    profile->buckets.count = kept;
    return profile->losses.count > 0 ? cut_losses(filter) : 0;
}

static bool drops_as_idle(const Filter *filter, const ProfileEntry *entry)
{
    if (entry->key.wait != WAIT_NONE)
        return entry->key.wait == WAIT_IDLE && selection_drops_idle_waits(filter->selection);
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

static bool is_chosen(Filter *filter, uint32_t thread, StringId cgroup, WaitKind wait)
{
    return filter->processes.items[filter->profile->threads.items[thread].process] &&
           is_cgroup_chosen(filter, cgroup) && match_wait(filter->selection, wait);
}

static void count_entry(Filter *filter, uint32_t position, bool is_idle)
{
    const ProfileEntry *entry = &filter->profile->entries.items[position];
    FilterCounts *counts = filter->counts;
    if (is_idle) {
        counts->idle += entry->count.samples;
        counts->idle_weight += entry->count.weight;
    } else if (cuts_time(filter)) {
        uint64_t estimated = filter->timed.items[position].estimated;
        counts->estimated += estimated;
        counts->estimated_in_steps += entry_is_of_step(filter->profile, entry) ? estimated : 0;
    }
}

static bool choose_entry(Filter *filter, uint32_t position)
{
    const Profile *profile = filter->profile;
    const ProfileEntry *entry = &profile->entries.items[position];
    if (filter->events.items[entry->key.event] == DROPPED || entry->count.samples == 0)
        return false;

    bool chosen = is_chosen(filter, entry->key.thread, entry->key.cgroup, entry->key.wait);
    bool is_idle = chosen && drops_as_idle(filter, entry);
    if (chosen && kind_of(filter, entry->key.event) == filter->selection->kind)
        count_entry(filter, position, is_idle);
    if (!chosen || is_idle)
        mark_partial(filter, entry);
    return chosen && !is_idle;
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

static bool drops_sum_as_idle(const Filter *filter, const Cumulative *total)
{
    if (total->wait != WAIT_NONE)
        return total->wait == WAIT_IDLE && selection_drops_idle_waits(filter->selection);
    return filter->selection->without_idle && cumulative_is_idle(filter->profile, total);
}

/* Sums lie wholly within the span, so no time is cut from them. */
static void keep_cumulative(Filter *filter)
{
    Profile *profile = filter->profile;
    size_t kept = 0;
    VEC_FOREACH (total, &profile->cumulative) {
        total->event = filter->events.items[total->event];
        if (total->event != DROPPED &&
            is_chosen(filter, total->thread, total->cgroup, total->wait) &&
            !drops_sum_as_idle(filter, total))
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
        cpu->samples = is_partial(filter, cpu->source, cpu->event) ? 0 : cpu->samples;
        cpu->source = filter->sources.items[cpu->source];
        cpu->event = filter->events.items[cpu->event];
        if (cpu->source != DROPPED && cpu->event != DROPPED)
            TRY(profile_add_cpu(profile, cpu));
    }
    for (size_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        uint32_t source = profile_source_of(profile, entry);
        CpuCount cpu = {.event = filter->events.items[entry->key.event],
                        .source = filter->sources.items[source],
                        .cpu = entry->key.wait == WAIT_NONE ? (uint32_t)entry->key.cpu : 0,
                        .samples = entry->count.samples};
        if (filter->entries.items[i] != DROPPED && is_partial(filter, source, entry->key.event))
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
    size_t usages = 0;
    VEC_FOREACH (usage, &profile->usage) {
        usage->source = filter->sources.items[usage->source];
        if (usage->source != DROPPED)
            profile->usage.items[usages++] = *usage;
    }
    profile->usage.count = usages;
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
    TRY(usage_filter_apply(selection, kept_span(&filter), profile));
    TRY(recount_cpus(&filter));
    keep_entries(&filter);
    keep_cumulative(&filter);
    keep_metadata(&filter);
    return result;
}

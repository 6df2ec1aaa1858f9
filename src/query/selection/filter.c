/*
 * Time is cut first. Then the span's losses are shared among all its samples, and only then are
 * samples chosen.
 */
#include "query/selection/filter.h"

#include <assert.h>

#include "common/base/clock.h"
#include "common/profile/idle.h"
#include "common/profile/loss.h"
#include "query/selection/runtime-filter.h"
#include "query/selection/stack-filter.h"
#include "query/selection/time-cut.h"
#include "query/selection/usage-filter.h"

#define DROPPED UINT32_MAX

typedef enum Match { MATCH_UNTRIED, MATCH_YES, MATCH_NO } Match;

typedef struct Filter {
    const Selection *selection;
    Profile *profile;
    TimeCut time;
    StackFilter stacks;
    U32Vec sources, events, entries; /* the new positions, or DROPPED */
    U32Vec threads;                  /* 1 for those that are chosen */
    U32Vec sampled;                  /* 1 for the processes that have a chosen entry */
    VEC(Match) cgroups;              /* by StringId */
    U32Vec partial;                  /* by old source: the kinds whose CpuCounts no longer hold */
    Profile chosen;                  /* only its losses: those of the chosen entries */
    FilterCounts *counts;
} Filter;

static void filter_deinit(Filter *filter)
{
    VEC_DEINIT(&filter->sources);
    VEC_DEINIT(&filter->events);
    VEC_DEINIT(&filter->threads);
    VEC_DEINIT(&filter->sampled);
    stack_filter_deinit(&filter->stacks);
    VEC_DEINIT(&filter->cgroups);
    VEC_DEINIT(&filter->entries);
    time_cut_deinit(&filter->time);
    VEC_DEINIT(&filter->partial);
    profile_deinit(&filter->chosen);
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
    Span span = time_cut_span(&filter->time);
    uint32_t sources = 0;
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const Source *source = &profile->sources.items[i];
        bool within = !time_cut_drops_any(&filter->time) ||
                      (source->start_ns < span.end_ns && source->end_ns > span.start_ns);
        bool chosen = within && match_source(filter->selection, profile, i) &&
                      !selection_lacks_threads(filter->selection, source);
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
    if (sources == 0)
        return FILTER_NOTHING;
    return has_event ? FILTER_SELECTED : FILTER_NO_EVENT;
}

static int choose_threads(Filter *filter)
{
    const Profile *profile = filter->profile;
    VEC_FOREACH (thread, &profile->threads) {
        const Process *process = &profile->processes.items[thread->process];
        assert(filter->sources.items);
        bool chosen = filter->sources.items[process->source] != DROPPED &&
                      match_process(filter->selection, profile, process) &&
                      match_thread(filter->selection, profile, thread);
        TRY(VEC_PUSH(&filter->threads, chosen));
    }
    return 0;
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
    return filter->threads.items[thread] && is_cgroup_chosen(filter, cgroup) &&
           match_wait(filter->selection, wait);
}

static void count_entry(Filter *filter, uint32_t position, bool is_idle)
{
    const ProfileEntry *entry = &filter->profile->entries.items[position];
    FilterCounts *counts = filter->counts;
    if (is_idle) {
        counts->idle += entry->count.samples;
        counts->idle_weight += entry->count.weight;
    } else if (time_cut_drops_any(&filter->time)) {
        uint64_t estimated = filter->time.timed.items[position].estimated;
        counts->estimated += estimated;
        counts->estimated_in_steps += entry_is_of_step(filter->profile, entry) ? estimated : 0;
    }
}

static bool choose_stack(Filter *filter, const ProfileEntry *entry)
{
    StackChoice choice = stack_filter_judge(&filter->stacks, entry);
    if (choice.undecided && kind_of(filter, entry->key.event) == filter->selection->kind &&
        !drops_as_idle(filter, entry))
        filter->counts->undecided += entry->count.samples;
    return choice.chosen;
}

static bool choose_entry(Filter *filter, uint32_t position)
{
    const Profile *profile = filter->profile;
    const ProfileEntry *entry = &profile->entries.items[position];
    if (filter->events.items[entry->key.event] == DROPPED)
        return false;
    if (time_cut_drops_any(&filter->time) && filter->time.timed.items[position].is_part)
        mark_partial(filter, entry);
    if (entry->count.samples == 0)
        return false;

    bool chosen = is_chosen(filter, entry->key.thread, entry->key.cgroup, entry->key.wait) &&
                  choose_stack(filter, entry);
    filter->sampled.items[profile->threads.items[entry->key.thread].process] |= chosen;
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
    TRY(choose_threads(filter));
    TRY(stack_filter_init(&filter->stacks, filter->selection, profile));
    TRY(VEC_EXTEND(&filter->sampled, profile->processes.count));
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
        loss.key.second -= (uint32_t)filter->time.first;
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
                (TimeBucket){entry, bucket->second - (uint32_t)filter->time.first, bucket->count};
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
    Span span = time_cut_span(&filter->time);
    profile->sources.count = profile->events.count = 0;
    for (size_t i = 0; i < filter->sources.count; i++) {
        Source source = profile->sources.items[i];
        if (time_cut_drops_any(&filter->time)) {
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
    filter.time = time_cut_of(profile, selection->since_ns, selection->until_ns);
    if (filter.time.first >= filter.time.end)
        return FILTER_NOTHING;
    if (selection->whole_files)
        filter.time = time_cut_of(profile, 0, 0);
    int result = TRY(choose(&filter));
    if (result == FILTER_NOTHING)
        return result;

    TRY(loss_mark_stalls(profile));
    TRY(loss_place_rest(profile));
    TRY(VEC_EXTEND(&filter.partial, profile->sources.count));
    if (time_cut_drops_any(&filter.time))
        TRY(time_cut_apply(&filter.time));
    TRY(choose_entries(&filter));
    TRY(keep_losses(&filter));
    TRY(usage_filter_apply(selection, time_cut_span(&filter.time), &filter.sampled, profile));
    TRY(recount_cpus(&filter));
    keep_entries(&filter);
    keep_cumulative(&filter);
    keep_metadata(&filter);
    TRY(runtime_filter_apply(selection, profile));
    return result;
}

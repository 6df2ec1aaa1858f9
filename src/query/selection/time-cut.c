#include "query/selection/time-cut.h"

#include "common/base/sort.h"
#include "common/profile/seconds.h"
#include "query/selection/spread.h"

/* An entry's samples that have no second. */
typedef struct UntimedSamples {
    uint32_t entry, source, event;
    uint64_t program_hash, thread_hash, stack_hash;
    Count count;
} UntimedSamples;

typedef VEC(UntimedSamples) UntimedList;

/* How many of the profile's seconds lie before a time. */
static uint64_t seconds_before(const TimeCut *cut, uint64_t ns)
{
    const Profile *profile = cut->profile;
    if (ns <= profile->start_ns)
        return 0;
    return ns >= profile->end_ns ? cut->seconds : seconds_at(profile, ns + NS_PER_S / 2);
}

TimeCut time_cut_of(Profile *profile, uint64_t since_ns, uint64_t until_ns)
{
    TimeCut cut = {.profile = profile};
    cut.seconds = (uint64_t)seconds_last(profile, profile->start_ns, profile->end_ns) + 1;
    cut.first = seconds_before(&cut, since_ns);
    cut.end = seconds_before(&cut, until_ns ?: UINT64_MAX);
    return cut;
}

void time_cut_deinit(TimeCut *cut)
{
    VEC_DEINIT(&cut->timed);
    VEC_DEINIT(&cut->symbol_hashes);
}

Span time_cut_span(const TimeCut *cut)
{
    const Profile *profile = cut->profile;
    uint64_t origin_ns = seconds_origin_ns(profile);
    return (Span){MAX(origin_ns + cut->first * NS_PER_S, profile->start_ns),
                  MIN(origin_ns + cut->end * NS_PER_S, profile->end_ns)};
}

static bool keeps_second(const TimeCut *cut, uint32_t second)
{
    return second >= cut->first && second < cut->end;
}

static int count_timed(TimeCut *cut)
{
    TRY(VEC_EXTEND(&cut->timed, cut->profile->entries.count));
    VEC_FOREACH (bucket, &cut->profile->buckets) {
        TimedSamples *timed = &cut->timed.items[bucket->entry];
        count_add(&timed->all, bucket->count);
        if (keeps_second(cut, bucket->second))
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

static int hash_symbols(TimeCut *cut)
{
    VEC_FOREACH (symbol, &cut->profile->catalog.symbols)
        TRY(VEC_PUSH(&cut->symbol_hashes, profile_hash_text(cut->profile, symbol->name)));
    return 0;
}

static uint64_t hash_stack(const TimeCut *cut, const ProfileEntry *entry)
{
    const Profile *profile = cut->profile;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    uint64_t hash = stable_hash_pair(profile->start_ns, (uint32_t)entry->key.cpu);
    if (entry->key.wait != WAIT_NONE)
        hash = stable_hash_pair(hash, entry->key.wait + profile_hash_text(profile, entry->key.on));
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Location *location =
            &profile->catalog.locations.items[profile_frames(profile, stack)[i]];
        hash =
            stable_hash_pair(hash, cut->symbol_hashes.items[location->symbol] + location->offset);
    }
    return hash;
}

static int list_untimed(const TimeCut *cut, UntimedList *list)
{
    const Profile *profile = cut->profile;
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        Count whole = entry->count, timed = cut->timed.items[i].all;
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
            .stack_hash = hash_stack(cut, entry),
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
static size_t cut_untimed(TimeCut *cut, const UntimedSamples *list, size_t left)
{
    size_t count = 0;
    uint64_t samples = 0;
    while (count < left && list[count].source == list->source && list[count].event == list->event)
        samples += list[count++].count.samples;

    const Source *source = &cut->profile->sources.items[list->source];
    uint64_t first_slot = untimed_before(source, samples, time_cut_span(cut).start_ns);
    uint64_t end_slot = untimed_before(source, samples, time_cut_span(cut).end_ns);
    Spread spread = spread_of(samples);
    uint64_t first = 0;
    for (size_t i = 0; i < count; i++) {
        Count whole = list[i].count;
        Count share = count_slice(whole, spread_count(spread, first, whole.samples, first_slot),
                                  spread_count(spread, first, whole.samples, end_slot));
        TimedSamples *timed = &cut->timed.items[list[i].entry];
        timed->estimated = share.samples;
        count_add(&timed->within, share);
        first += whole.samples;
    }
    return count;
}

static int cut_entries(TimeCut *cut)
{
    Profile *profile = cut->profile;
    AUTO_VEC UntimedList untimed = {0};
    TRY(list_untimed(cut, &untimed));
    VEC_SORT(&untimed, compare_untimed);
    for (size_t i = 0; i < untimed.count;)
        i += cut_untimed(cut, &untimed.items[i], untimed.count - i);

    for (size_t i = 0; i < profile->entries.count; i++) {
        ProfileEntry *entry = &profile->entries.items[i];
        TimedSamples *timed = &cut->timed.items[i];
        timed->is_part = timed->within.samples != entry->count.samples;
        entry->count = timed->within;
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

static int cut_losses(const TimeCut *cut)
{
    Profile *profile = cut->profile;
    size_t count = profile->sources.count * profile->events.count;
    AUTO_FREE SourceTotals *totals = TRY_ALLOC(calloc(2 * count + 1, sizeof(*totals)));
    profile_sum_sources(profile, totals);

    Span span = time_cut_span(cut);
    size_t kept = 0;
    VEC_FOREACH (loss, &profile->losses) {
        const Source *source = &profile->sources.items[loss->key.source];
        if (loss->key.second == SECOND_UNKNOWN)
            loss->weight = untimed_within(source, loss->weight, span);
        if (loss->key.second == SECOND_UNKNOWN && source->step_seconds > 0) {
            loss->samples = untimed_within(source, loss->samples, span);
            loss->throttled_ns = untimed_within(source, loss->throttled_ns, span);
        }
        if (loss->key.second == SECOND_UNKNOWN || keeps_second(cut, loss->key.second))
            profile->losses.items[kept++] = *loss;
    }
    profile->losses.count = kept;

    profile_sum_sources(profile, totals + count);
    cut_cpus(profile, totals, totals + count);
    return 0;
}

int time_cut_apply(TimeCut *cut)
{
    Profile *profile = cut->profile;
    TRY(count_timed(cut));
    TRY(hash_symbols(cut));
    TRY(cut_entries(cut));

    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        if (keeps_second(cut, bucket->second))
            profile->buckets.items[kept++] = *bucket;
    profile->buckets.count = kept;
    return profile->losses.count > 0 ? cut_losses(cut) : 0;
}

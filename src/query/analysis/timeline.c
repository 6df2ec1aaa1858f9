#include "query/analysis/timeline.h"

#include "common/base/sort.h"
#include "common/profile/seconds.h"
#include "export/formats/display-name.h"

/* A few samples in a sliver of a second would make a false peak. The page has the same bound. */
#define SAMPLED_MIN_NS (NS_PER_S / 2)

void timeline_deinit(Timeline *timeline)
{
    VEC_DEINIT(&timeline->points);
    index_deinit(&timeline->index);
}

static int add_count(Timeline *timeline, uint64_t second, Count count)
{
    if (count_estimate(count) <= 0)
        return 0;
    uint64_t hash = hash_pair(0, second);
    INDEX_FOREACH (i, &timeline->index, hash) {
        if (timeline->points.items[i].second == second) {
            count_add(&timeline->points.items[i].count, count);
            return 0;
        }
    }
    return INDEX_PUSH(&timeline->index, hash, &timeline->points, (TimelinePoint){second, count, 0});
}

int timeline_add(Timeline *timeline, const Profile *profile)
{
    uint64_t origin = seconds_origin_ns(profile) / NS_PER_S;
    VEC_FOREACH (event, &profile->events)
        timeline->of_time = event_counts_time(profile, event);
    VEC_FOREACH (entry, &profile->entries)
        timeline->untimed_samples += entry->count.samples;
    VEC_FOREACH (bucket, &profile->buckets) {
        TRY(add_count(timeline, origin + bucket->second, bucket->count));
        timeline->untimed_samples -= bucket->count.samples;
    }
    VEC_FOREACH (loss, &profile->losses)
        if (loss->key.second != SECOND_UNKNOWN)
            TRY(add_count(timeline, origin + loss->key.second, (Count){.missed = loss->weight}));
    return 0;
}

static size_t bar_of(const Bars *bars, uint64_t second)
{
    return MIN((second - MIN(second, bars->first_second)) / bars->seconds_each, bars->count - 1);
}

static uint64_t last_second_of(Span span)
{
    return (MAX(span.end_ns, span.start_ns + 1) - 1) / NS_PER_S;
}

void timeline_to_bars(const Timeline *timeline, const SpanList *covered, size_t room, Bars *bars)
{
    if (covered->count == 0)
        return;
    bars->first_second = covered->items[0].start_ns / NS_PER_S;
    uint64_t seconds = last_second_of(covered->items[covered->count - 1]) - bars->first_second + 1;
    bars->seconds_each = (seconds + room - 1) / room;
    bars->count = (seconds + bars->seconds_each - 1) / bars->seconds_each;
    for (size_t i = 0; i < bars->count; i++)
        bars->heights[i] = BAR_NOT_SAMPLED;
    VEC_FOREACH (span, covered)
        for (size_t i = bar_of(bars, span->start_ns / NS_PER_S);
             i <= bar_of(bars, last_second_of(*span)); i++)
            bars->heights[i] = 0;
    VEC_FOREACH (point, &timeline->points) {
        double *height = &bars->heights[bar_of(bars, point->second)];
        *height = MAX(*height, point->rate);
        if (point->rate > bars->peak.rate)
            bars->peak = *point;
    }
    bars->peak_bar = bar_of(bars, bars->peak.second);
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const TimelinePoint *)a)->second, ((const TimelinePoint *)b)->second);
}

static uint64_t sampled_in(const SpanList *sampled, uint64_t second)
{
    Span within = {second * NS_PER_S, (second + 1) * NS_PER_S};
    uint64_t total_ns = 0;
    size_t first = PARTITION_POINT(i, sampled->count, sampled->items[i].end_ns <= within.start_ns);
    for (size_t i = first; i < sampled->count && sampled->items[i].start_ns < within.end_ns; i++)
        total_ns += MIN(sampled->items[i].end_ns, within.end_ns) -
                    MAX(sampled->items[i].start_ns, within.start_ns);
    return total_ns;
}

void timeline_finish(Timeline *timeline, const SpanList *sampled)
{
    VEC_SORT(&timeline->points, compare_points);
    VEC_FOREACH (point, &timeline->points) {
        uint64_t sampled_ns = sampled_in(sampled, point->second);
        point->rate =
            count_estimate(point->count) * NS_PER_S / (double)MAX(sampled_ns, SAMPLED_MIN_NS);
    }
}

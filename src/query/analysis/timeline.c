#include "query/analysis/timeline.h"

#include "common/base/clock.h"
#include "export/formats/display-name.h"

void timeline_deinit(Timeline *timeline)
{
    VEC_DEINIT(&timeline->points);
    index_deinit(&timeline->index);
}

static int add_weight(Timeline *timeline, uint64_t second, double weight)
{
    if (weight <= 0)
        return 0;
    uint64_t hash = hash_pair(0, second);
    INDEX_FOREACH (i, &timeline->index, hash) {
        if (timeline->points.items[i].second == second) {
            timeline->points.items[i].weight += weight;
            return 0;
        }
    }
    return INDEX_PUSH(&timeline->index, hash, &timeline->points, (TimelinePoint){second, weight});
}

static uint64_t second_of(const Timeline *timeline, uint64_t ns)
{
    return (ns - MIN(ns, timeline->phase_ns)) / NS_PER_S;
}

uint64_t timeline_start_ns(const Timeline *timeline, uint64_t second)
{
    return second * NS_PER_S + timeline->phase_ns;
}

/*
 * A profile's second may straddle two of the timeline's. Its weight is then split between them, or
 * every boundary between two files would show as a spike.
 */
static int add_bucket(Timeline *timeline, const Profile *profile, const TimeBucket *bucket)
{
    double weight = (double)bucket->count.weight;
    uint64_t start_ns = profile->start_ns + bucket->second * NS_PER_S;
    uint64_t end_ns = MAX(MIN(start_ns + NS_PER_S, profile->end_ns), start_ns + 1);
    uint64_t second = second_of(timeline, start_ns);
    uint64_t late_ns = end_ns - MIN(end_ns, timeline_start_ns(timeline, second + 1));
    double late = weight * (double)late_ns / (double)(end_ns - start_ns);
    TRY(add_weight(timeline, second, weight - late));
    return add_weight(timeline, second + 1, late);
}

int timeline_add(Timeline *timeline, const Profile *profile)
{
    if (timeline->points.count == 0)
        timeline->phase_ns = profile->start_ns % NS_PER_S;
    VEC_FOREACH (event, &profile->events)
        timeline->of_time = event_counts_time(profile, event);
    VEC_FOREACH (entry, &profile->entries)
        timeline->untimed_samples += entry->count.samples;
    VEC_FOREACH (bucket, &profile->buckets) {
        TRY(add_bucket(timeline, profile, bucket));
        timeline->untimed_samples -= bucket->count.samples;
    }
    return 0;
}

static size_t bar_of(const Bars *bars, uint64_t second)
{
    return MIN((second - MIN(second, bars->first_second)) / bars->seconds_each, bars->count - 1);
}

static uint64_t last_second_of(const Timeline *timeline, Span span)
{
    return second_of(timeline, MAX(span.end_ns, span.start_ns + 1) - 1);
}

void timeline_to_bars(const Timeline *timeline, const SpanList *covered, size_t room, Bars *bars)
{
    if (covered->count == 0)
        return;
    bars->first_second = second_of(timeline, covered->items[0].start_ns);
    uint64_t seconds =
        last_second_of(timeline, covered->items[covered->count - 1]) - bars->first_second + 1;
    bars->seconds_each = (seconds + room - 1) / room;
    bars->count = (seconds + bars->seconds_each - 1) / bars->seconds_each;
    for (size_t i = 0; i < bars->count; i++)
        bars->heights[i] = BAR_NOT_SAMPLED;
    VEC_FOREACH (span, covered)
        for (size_t i = bar_of(bars, second_of(timeline, span->start_ns));
             i <= bar_of(bars, last_second_of(timeline, *span)); i++)
            bars->heights[i] = 0;
    VEC_FOREACH (point, &timeline->points) {
        double *height = &bars->heights[bar_of(bars, point->second)];
        *height = MAX(*height, point->weight);
        if (point->weight > bars->peak.weight)
            bars->peak = *point;
    }
    bars->peak_bar = bar_of(bars, bars->peak.second);
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const TimelinePoint *)a)->second, ((const TimelinePoint *)b)->second);
}

void timeline_sort(Timeline *timeline)
{
    VEC_SORT(&timeline->points, compare_points);
}

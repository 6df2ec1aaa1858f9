#include "query/analysis/timeline.h"

#include "common/base/sort.h"
#include "common/profile/seconds.h"
#include "export/formats/display-name.h"

/* A few samples in a sliver of a second would make a false peak. The page has the same bound. */
#define SAMPLED_MIN_NS (NS_PER_S / 2)

enum { MINUTE_S = 60 };

void timeline_deinit(Timeline *timeline)
{
    VEC_DEINIT(&timeline->points);
    index_deinit(&timeline->index);
    VEC_DEINIT(&timeline->steps);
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

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const TimelinePoint *)a)->second, ((const TimelinePoint *)b)->second);
}

/* Seconds from `end_second` on may still grow, so they all stay. */
static int keep_busiest_of_minutes(Timeline *timeline, uint64_t end_second)
{
    VEC_SORT(&timeline->points, compare_points);
    TimelinePoint *points = timeline->points.items;
    size_t kept = 0;
    VEC_FOREACH (point, &timeline->points) {
        if (kept == 0 || point->second >= end_second ||
            point->second / MINUTE_S != points[kept - 1].second / MINUTE_S)
            points[kept++] = *point;
        else if (count_estimate(point->count) > count_estimate(points[kept - 1].count))
            points[kept - 1] = *point;
    }
    timeline->points.count = kept;
    timeline->points_max = MAX(timeline->points_max, 2 * kept);
    timeline->by_minute = true;
    index_clear(&timeline->index);
    for (size_t i = 0; i < kept; i++)
        TRY(index_add(&timeline->index, hash_pair(0, points[i].second), i));
    return 0;
}

static int add_step(Timeline *timeline, const Source *source, Count count)
{
    uint64_t peak_ns = source->peak_ns > 0 ? MIN(source->peak_ns + NS_PER_S, source->end_ns) -
                                                 MAX(source->peak_ns, source->start_ns)
                                           : 0;
    uint64_t rest_ns = MAX(source->end_ns - source->start_ns - peak_ns, SAMPLED_MIN_NS);
    return VEC_PUSH(&timeline->steps,
                    (TimelineStep){{source->start_ns, source->end_ns},
                                   count,
                                   count_estimate(count) * NS_PER_S / (double)rest_ns});
}

static int add_untimed(Timeline *timeline, const Profile *profile, const bool *chosen)
{
    AUTO_FREE Count *counts = TRY_ALLOC(calloc(profile->sources.count + 1, sizeof(*counts)));
    VEC_FOREACH (entry, &profile->entries)
        if (!chosen || chosen[entry - profile->entries.items])
            count_add(&counts[profile_source_of(profile, entry)], entry->count);
    VEC_FOREACH (bucket, &profile->buckets) {
        if (chosen && !chosen[bucket->entry])
            continue;
        Count *count = &counts[profile_source_of(profile, &profile->entries.items[bucket->entry])];
        count->samples -= MIN(bucket->count.samples, count->samples);
        count->weight -= MIN(bucket->count.weight, count->weight);
        count->missed -= MIN(bucket->count.missed, count->missed);
    }
    for (size_t i = 0; i < profile->sources.count; i++) {
        if (profile->sources.items[i].step_seconds == 0)
            timeline->untimed_samples += counts[i].samples;
        else if (counts[i].samples > 0)
            TRY(add_step(timeline, &profile->sources.items[i], counts[i]));
    }
    return 0;
}

int timeline_add_entries(Timeline *timeline, const Profile *profile, const bool *chosen)
{
    uint64_t origin = seconds_origin_ns(profile) / NS_PER_S;
    if (timeline->points_max > 0 && timeline->points.count > timeline->points_max)
        TRY(keep_busiest_of_minutes(timeline, origin));
    VEC_FOREACH (event, &profile->events) {
        timeline->of_time = event_counts_time(profile, event);
        timeline->kind = event->kind;
    }
    VEC_FOREACH (bucket, &profile->buckets)
        if (!chosen || chosen[bucket->entry])
            TRY(add_count(timeline, origin + bucket->second, bucket->count));
    return add_untimed(timeline, profile, chosen);
}

int timeline_add(Timeline *timeline, const Profile *profile)
{
    uint64_t origin = seconds_origin_ns(profile) / NS_PER_S;
    TRY(timeline_add_entries(timeline, profile, NULL));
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

/* The steps of all hosts add up. */
static void draw_steps(const Timeline *timeline, Bars *bars)
{
    VEC_FOREACH (step, &timeline->steps) {
        uint64_t first = step->span.start_ns / NS_PER_S;
        uint64_t end = MAX(step->span.end_ns / NS_PER_S, first + 1);
        for (size_t i = bar_of(bars, first); i <= bar_of(bars, end - 1); i++) {
            uint64_t bar_first = bars->first_second + i * bars->seconds_each;
            uint64_t seconds = MIN(end, bar_first + bars->seconds_each) - MAX(first, bar_first);
            bars->heights[i] += step->rate * (double)seconds / (double)bars->seconds_each;
            bars->top = MAX(bars->top, bars->heights[i]);
        }
    }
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
    draw_steps(timeline, bars);
    VEC_FOREACH (point, &timeline->points) {
        double *height = &bars->heights[bar_of(bars, point->second)];
        *height = MAX(*height, point->rate);
        if (point->rate > bars->peak.rate)
            bars->peak = *point;
    }
    bars->top = MAX(bars->top, bars->peak.rate);
    bars->peak_bar = bar_of(bars, bars->peak.second);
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

int timeline_finish(Timeline *timeline, const SpanList *sampled)
{
    if (timeline->by_minute)
        TRY(keep_busiest_of_minutes(timeline, UINT64_MAX));
    VEC_SORT(&timeline->points, compare_points);
    VEC_FOREACH (point, &timeline->points) {
        uint64_t sampled_ns = sampled_in(sampled, point->second);
        point->rate =
            count_estimate(point->count) * NS_PER_S / (double)MAX(sampled_ns, SAMPLED_MIN_NS);
    }
    return 0;
}

#include "query/analysis/timeline.h"

#include <inttypes.h>
#include <math.h>

#include "cli/output/json.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "export/formats/naming.h"

enum { BARS_DEFAULT = 72, BARS_MAX = 240, LINES = 3, LEVELS = 8 };

#define NOT_SAMPLED (-1.0)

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

static uint64_t start_of(const Timeline *timeline, uint64_t second)
{
    return second * NS_PER_S + timeline->phase_ns;
}

/* A file's second that straddles two of ours is shared out, or each seam would show as a spike. */
static int add_bucket(Timeline *timeline, const Profile *profile, const TimeBucket *bucket)
{
    Count count = profile->entries.items[bucket->entry].count;
    double weight = (double)count.weight * bucket->samples / (double)count.samples;
    uint64_t start_ns = profile->start_ns + bucket->second * NS_PER_S;
    uint64_t end_ns = MAX(MIN(start_ns + NS_PER_S, profile->end_ns), start_ns + 1);
    uint64_t second = second_of(timeline, start_ns);
    uint64_t late_ns = end_ns - MIN(end_ns, start_of(timeline, second + 1));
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
        timeline->untimed_samples -= bucket->samples;
    }
    return 0;
}

typedef struct Bars {
    uint64_t first_second, seconds_each;
    size_t count;
    double heights[BARS_MAX];
    TimelinePoint peak;
} Bars;

static size_t bar_of(const Bars *bars, uint64_t second)
{
    return MIN((second - MIN(second, bars->first_second)) / bars->seconds_each, bars->count - 1);
}

static uint64_t last_second_of(const Timeline *timeline, Span span)
{
    return second_of(timeline, MAX(span.end_ns, span.start_ns + 1) - 1);
}

static void measure(const Timeline *timeline, const SpanList *covered, size_t room, Bars *bars)
{
    bars->first_second = second_of(timeline, covered->items[0].start_ns);
    uint64_t seconds =
        last_second_of(timeline, covered->items[covered->count - 1]) - bars->first_second + 1;
    bars->seconds_each = (seconds + room - 1) / room;
    bars->count = (seconds + bars->seconds_each - 1) / bars->seconds_each;
    for (size_t i = 0; i < bars->count; i++)
        bars->heights[i] = NOT_SAMPLED;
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
}

/* Line 0 is the lowest. There, whatever was sampled leaves a mark, and a gap none. */
static void draw_line(const Bars *bars, int line, const Terminal *terminal, Buffer *out)
{
    static const char *const blocks[LEVELS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[LEVELS + 1] = {" ", "_", ".", ".", ":", ":", "|", "|", "#"};
    size_t spaces = 0;
    for (size_t i = 0; i < bars->count; i++) {
        long level = lround(bars->heights[i] / bars->peak.weight * LINES * LEVELS);
        level = bars->heights[i] < 0 ? 0 : MAX(level, 1) - line * LEVELS;
        if (level <= 0) {
            spaces++;
            continue;
        }
        buffer_printf(out, "%*s", (int)TAKE(spaces), "");
        terminal_append(terminal, i == bar_of(bars, bars->peak.second) ? STYLE_RED : STYLE_PLAIN,
                        (terminal->unicode ? blocks : letters)[MIN(level, LEVELS)], out);
    }
    buffer_append_byte(out, '\n');
}

static void describe_peak(const Timeline *timeline, TimelinePoint peak, Buffer *out)
{
    uint64_t start_ns = start_of(timeline, peak.second) + NS_PER_S / 2 - 1;
    if (timeline->of_time)
        buffer_printf(out, "Peak of %.2f cores", peak.weight / NS_PER_S);
    else
        buffer_printf(out, "Peak of %.0f events", peak.weight);
    buffer_printf(out, ": --since '%s' --until '%s'\n", time_text(start_ns).text,
                  time_text(start_ns + NS_PER_S).text);
}

void timeline_draw(const Timeline *timeline, const SpanList *covered, const Terminal *terminal,
                   Buffer *out)
{
    Bars bars = {0};
    if (covered->count > 0)
        measure(timeline, covered, MIN(terminal->width ?: BARS_DEFAULT, (size_t)BARS_MAX), &bars);
    if (bars.peak.weight > 0) {
        buffer_printf(out, "\nThe busiest second of each %s, from %s:\n",
                      units_format_span(bars.seconds_each * NS_PER_S).text,
                      time_text(covered->items[0].start_ns).text);
        for (int line = LINES - 1; line >= 0; line--)
            draw_line(&bars, line, terminal, out);
        describe_peak(timeline, bars.peak, out);
    }
    if (timeline->untimed_samples > 0)
        buffer_printf(out, "%" PRIu64 " samples have no second, and are not drawn\n",
                      timeline->untimed_samples);
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const TimelinePoint *)a)->second, ((const TimelinePoint *)b)->second);
}

json_t *timeline_to_json(const Timeline *timeline)
{
    AUTO_VEC VEC(TimelinePoint) points = {0};
    if (VEC_APPEND(&points, timeline->points.items, timeline->points.count) < 0)
        return NULL;
    VEC_SORT(&points, compare_points);
    json_t *array = json_array();
    VEC_FOREACH (point, &points)
        output_json_append(&array, json_pack("{s:o, s:f}", "start",
                                             output_json_time(start_of(timeline, point->second)),
                                             "weight", point->weight));
    return array;
}

#include "cli/verbs/report/timeline.h"

#include <inttypes.h>
#include <math.h>

#include "cli/output/time-axis.h"
#include "common/base/units.h"

enum { BARS_DEFAULT = 72, BAR_LINES = 3 };
enum { LABEL_WIDTH = 30 }; /* of a row's peak and name, to the right of its bars */

/* Line 0 is the lowest. There, whatever was sampled leaves a mark, and a gap none. */
static void draw_line(const Bars *bars, int line, const Terminal *terminal, Buffer *out)
{
    size_t spaces = 0;
    for (size_t i = 0; i < bars->count; i++) {
        long level = lround(bars->heights[i] / bars->top * BAR_LINES * BAR_LEVELS);
        level = bars->heights[i] < 0 ? 0 : MAX(level, 1) - line * BAR_LEVELS;
        if (level <= 0) {
            spaces++;
            continue;
        }
        buffer_printf(out, "%*s", (int)TAKE(spaces), "");
        terminal_append(terminal,
                        i == bars->peak_bar && bars->peak.rate > 0 ? STYLE_RED : STYLE_PLAIN,
                        terminal_bar(terminal, level), out);
    }
    buffer_append_byte(out, '\n');
}

/* What a second of time in each second is called. */
static const char *rate_name(SampleKind kind)
{
    return kind == SAMPLE_WAITING ? "threads" : "cores";
}

static void describe_peak(const Timeline *timeline, TimelinePoint peak, Buffer *out)
{
    uint64_t start_ns = peak.second * NS_PER_S;
    if (timeline->of_time)
        buffer_printf(out, "Peak of %.2f %s", peak.rate / NS_PER_S, rate_name(timeline->kind));
    else
        buffer_printf(out, "Peak of %.0f events", peak.rate);
    buffer_printf(out, ": --since '%s' --until '%s'\n", time_text(start_ns).text,
                  time_text(start_ns + NS_PER_S).text);
}

static size_t room_for_bars(const Terminal *terminal)
{
    if (terminal->width == 0)
        return BARS_DEFAULT;
    return MIN(terminal->width - MIN(terminal->width / 2, (size_t)LABEL_WIDTH), (size_t)BARS_MAX);
}

/* It is as high as its own peak. A second without a sample of it is blank. */
static void draw_row(const Report *report, size_t position, const Terminal *terminal, Buffer *out)
{
    const Timeline *timeline = &report->row_timelines.timelines[position];
    Bars bars = {0};
    timeline_to_bars(timeline, &report->coverage.sampled, room_for_bars(terminal), &bars);
    if (bars.top <= 0)
        return;
    for (size_t i = 0; i < bars.count; i++) {
        long level = lround(bars.heights[i] / bars.top * BAR_LEVELS);
        buffer_append_text(out, terminal_bar(terminal, bars.heights[i] > 0 ? MAX(level, 1) : 0));
    }
    size_t start = out->size;
    buffer_printf(out, timeline->of_time ? " %5.2f " : " %9.3g ",
                  timeline->of_time ? bars.top / NS_PER_S : bars.top);
    size_t used = bars.count + out->size - start;

    CLEANUP(buffer_deinit) Buffer name = {0};
    ranking_describe_row(report->rankings[RELATION_NONE],
                         report->row_timelines.rows.items[position], &name);
    terminal_append_fitted(
        terminal, buffer_text(&name),
        terminal->width ? terminal->width - MIN(used, terminal->width) : SIZE_MAX, out);
    buffer_append_byte(out, '\n');
    out->failed |= name.failed;
}

static void draw_rows(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Timeline *total = &report->timeline;
    CLEANUP(buffer_deinit) Buffer rows = {0};
    for (size_t i = 0; i < report->row_timelines.rows.count; i++)
        draw_row(report, i, terminal, &rows);
    if (rows.size > 0)
        buffer_printf(out, "%sEach row is scaled to its own peak, which is given in %s\n",
                      buffer_text(&rows), total->of_time ? rate_name(total->kind) : "events");
    out->failed |= rows.failed;
}

void report_draw_timeline(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Timeline *timeline = &report->timeline;
    const SpanList *covered = &report->coverage.sampled;
    Bars bars = {0};
    timeline_to_bars(timeline, covered, room_for_bars(terminal), &bars);
    if (bars.top > 0) {
        buffer_printf(out, "\nThe busiest second of each %s, from %s:\n",
                      units_format_span(bars.seconds_each * NS_PER_S).text,
                      time_text(covered->items[0].start_ns).text);
        for (int line = BAR_LINES - 1; line >= 0; line--)
            draw_line(&bars, line, terminal, out);
        time_axis_draw(&bars, terminal, out);
        draw_rows(report, terminal, out);
    }
    if (bars.peak.rate > 0)
        describe_peak(timeline, bars.peak, out);
    if (timeline->steps.count > 0)
        buffer_append_text(out, "A step keeps only the second in which its whole host was busiest; "
                                "the rest is drawn as its mean\n");
    if (timeline->untimed_samples > 0)
        buffer_printf(out, "%" PRIu64 " samples have no second, and are not drawn\n",
                      timeline->untimed_samples);
}

static json_t *timeline_to_json(const Timeline *timeline)
{
    json_t *array = json_array();
    VEC_FOREACH (point, &timeline->points) {
        json_t *object =
            json_pack("{s:o, s:f, s:I, s:b}", "start", output_json_time(point->second * NS_PER_S),
                      "weight", (double)point->count.weight, "samples",
                      (json_int_t)point->count.samples, "estimated", point->count.missed > 0);
        if (timeline->of_time)
            output_json_set(&object, rate_name(timeline->kind), json_real(point->rate / NS_PER_S));
        output_json_append(&array, object);
    }
    return array;
}

static json_t *steps_to_json(const Timeline *timeline)
{
    json_t *array = json_array();
    VEC_FOREACH (step, &timeline->steps) {
        json_t *object =
            json_pack("{s:o, s:o, s:f, s:I}", "start", output_json_time(step->span.start_ns), "end",
                      output_json_time(step->span.end_ns), "weight", (double)step->count.weight,
                      "samples", (json_int_t)step->count.samples);
        if (timeline->of_time)
            output_json_set(&object, rate_name(timeline->kind), json_real(step->rate / NS_PER_S));
        output_json_append(&array, object);
    }
    return array;
}

void report_set_timeline(const Timeline *timeline, json_t **object)
{
    output_json_set(object, "timeline", timeline_to_json(timeline));
    output_json_set(object, "timeline_by_minute", json_boolean(timeline->by_minute));
    output_json_set(object, "timeline_steps", steps_to_json(timeline));
}

#include "cli/verbs/stat/view.h"

#include <math.h>
#include <stdio.h>

#include "cli/output/table.h"
#include "common/base/clock.h"
#include "common/profile/profile.h"

typedef struct Interval {
    uint64_t length_ns;
    bool last_interval;
} Interval;

typedef struct Line {
    const StatEvent *event;
    int cpu;
    Estimate estimate;
    double per_second;
    Ratio ratio;
    double ratio_value;
    const char *ratio_base;
} Line;

typedef VEC(Line) Lines;

static double seconds(uint64_t ns)
{
    return (double)ns / NS_PER_S;
}

static bool is_clock(const StatEvent *event)
{
    return text_equal(event->unit, UNIT_NANOSECONDS);
}

static bool is_scaled(const Estimate *estimate)
{
    return estimate->counted && estimate->raw.running_ns < estimate->raw.enabled_ns;
}

static void find_ratio(const StatEvents *events, Interval interval, Line *line)
{
    VEC_FOREACH (base, &events->list) {
        Ratio ratio = ratio_between(line->event->name, base->name);
        if (ratio == RATIO_NONE || base->user_only != line->event->user_only)
            continue;
        Estimate below = stat_event_estimate(base, line->cpu, interval.last_interval);
        if (below.value <= 0)
            continue;
        line->ratio = ratio;
        line->ratio_value = line->estimate.value / below.value;
        line->ratio_base = base->name;
        return;
    }
}

static int add_line(const StatEvents *events, const StatEvent *event, int cpu, Interval interval,
                    Lines *out)
{
    Line line = {event, cpu, .estimate = stat_event_estimate(event, cpu, interval.last_interval)};
    line.per_second = line.estimate.per_second;
    if (line.per_second == 0)
        line.per_second = line.estimate.value / seconds(MAX(interval.length_ns, 1));
    if (line.estimate.counted)
        find_ratio(events, interval, &line);
    return VEC_PUSH(out, line);
}

/* Each event's sum, and after it those of its CPUs if they are wanted. */
static int gather(const StatView *view, Interval interval, Lines *out)
{
    VEC_FOREACH (event, &view->events->list) {
        TRY(add_line(view->events, event, ALL_CPUS, interval, out));
        for (size_t i = 0; view->per_cpu && i < event->counters.count; i++)
            TRY(add_line(view->events, event, event->counters.items[i].cpu, interval, out));
    }
    return 0;
}

static json_t *value_json(const Line *line)
{
    const Estimate *estimate = &line->estimate;
    if (!estimate->counted)
        return json_null();
    if (line->event->scale != 1)
        return json_real(estimate->value);
    return json_integer(is_scaled(estimate) ? llround(estimate->value)
                                            : (json_int_t)estimate->raw.value);
}

static const char *status_of(const Line *line)
{
    return line->event->missing ?: line->estimate.counted ? "counted" : "not counted";
}

static json_t *line_json(const Line *line)
{
    const CounterValue *raw = &line->estimate.raw;
    json_auto_t *object = json_pack(
        "{so so ss so so sI sI sI sb sb sf}", "event", output_json_text(line->event->name), "cpu",
        line->cpu == ALL_CPUS ? json_null() : json_integer(line->cpu), "status", status_of(line),
        "value", value_json(line), "unit", output_json_text(line->event->unit), "raw_value",
        (json_int_t)raw->value, "enabled_ns", (json_int_t)raw->enabled_ns, "running_ns",
        (json_int_t)raw->running_ns, "scaled", is_scaled(&line->estimate), "user_only",
        line->event->user_only, "per_second", line->per_second);
    const char *key = line->ratio == RATIO_IPC ? "ipc" : "miss_rate";
    if (line->ratio != RATIO_NONE)
        output_json_set(&object, key, json_real(line->ratio_value));
    return json_incref(object);
}

static json_t *interval_json(const Lines *lines, uint64_t elapsed_ns)
{
    json_auto_t *counts = json_array();
    VEC_FOREACH (line, lines)
        output_json_append(&counts, line_json(line));
    return json_pack("{sI sO}", "elapsed_ns", (json_int_t)elapsed_ns, "counts", counts);
}

typedef struct NumberText {
    char text[64];
} NumberText;

/* 1,234,567.89 */
static NumberText with_commas(double value, int decimals)
{
    char plain[40];
    snprintf(plain, sizeof(plain), "%.*f", decimals, value);
    size_t whole = strcspn(plain, ".");
    NumberText out = {""};
    for (size_t i = 0, used = 0; plain[i] != '\0'; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = plain[i];
    }
    return out;
}

static void add_value(Table *table, const Line *line)
{
    const StatEvent *event = line->event;
    if (!line->estimate.counted) {
        table_add_cell(table, "<%s>", status_of(line));
        table_style_cell(table, STYLE_DIM);
    } else if (is_clock(event)) {
        table_add_cell(table, "%s ms", with_commas(line->estimate.value / NS_PER_MS, 2).text);
    } else if (text_equal(event->unit, UNIT_EVENTS)) {
        table_add_cell(table, "%s", with_commas(line->estimate.value, 0).text);
    } else {
        table_add_cell(table, "%s %s", with_commas(line->estimate.value, 2).text, event->unit);
    }
}

static void add_rate(Table *table, const Line *line)
{
    if (!line->estimate.counted)
        table_add_cell(table, "%s", "");
    else if (line->ratio == RATIO_IPC)
        table_add_cell(table, "%.2f instructions a cycle (IPC)", line->ratio_value);
    else if (line->ratio == RATIO_MISSES)
        table_add_cell(table, "%.2f%% of %s", 100 * line->ratio_value, line->ratio_base);
    else if (is_clock(line->event))
        table_add_cell(table, "%.2f CPUs", line->per_second / NS_PER_S);
    else
        table_add_cell(table, "%s a second",
                       with_commas(line->per_second, line->per_second < 100).text);
}

static void add_row(Table *table, const Line *line, bool per_cpu, bool any_scaled)
{
    const CounterValue *raw = &line->estimate.raw;
    if (per_cpu && line->cpu == ALL_CPUS)
        table_add_cell(table, "all");
    else if (per_cpu)
        table_add_cell(table, "%d", line->cpu);
    add_value(table, line);
    table_add_cell(table, "%s%s", line->event->name, line->event->user_only ? ":u" : "");
    add_rate(table, line);
    if (is_scaled(&line->estimate)) {
        double share = (double)raw->running_ns / (double)raw->enabled_ns;
        table_add_cell(table, "scaled from %.1f%% of the time", floor(1000 * share) / 10);
        table_style_cell(table, STYLE_YELLOW);
    } else if (any_scaled) {
        table_add_cell(table, "%s", "");
    }
}

static int print_lines(const StatView *view, const Lines *lines)
{
    bool any_scaled = false;
    VEC_FOREACH (line, lines)
        any_scaled |= is_scaled(&line->estimate);

    CLEANUP(table_deinit) Table table = {0};
    if (view->per_cpu)
        table_add_column(&table, "CPU", COLUMN_NUMBER);
    table_add_column(&table, "COUNT", COLUMN_NUMBER);
    table_add_column(&table, "EVENT", COLUMN_NAME);
    table_add_column(&table, "RATE", COLUMN_TEXT);
    if (any_scaled)
        table_add_column(&table, "MULTIPLEXED", COLUMN_TEXT);
    VEC_FOREACH (line, lines)
        add_row(&table, line, view->per_cpu, any_scaled);
    return table_print(&table);
}

void stat_view_deinit(StatView *view)
{
    json_decref(view->intervals);
}

int stat_view_interval(StatView *view, uint64_t elapsed_ns)
{
    AUTO_VEC Lines lines = {0};
    uint64_t start_ns = view->reported_ns;
    view->reported_ns = elapsed_ns;
    TRY(gather(view, (Interval){elapsed_ns - start_ns, true}, &lines));
    if (view->json) {
        view->intervals = view->intervals ?: json_array();
        int r = json_array_append_new(view->intervals, interval_json(&lines, elapsed_ns));
        return r < 0 ? -ENOMEM : 0;
    }
    printf("From %.3f to %.3f s:\n", seconds(start_ns), seconds(elapsed_ns));
    TRY(print_lines(view, &lines));
    putchar('\n');
    return SYS(fflush(stdout));
}

int stat_view_totals(StatView *view, uint64_t elapsed_ns)
{
    AUTO_VEC Lines lines = {0};
    TRY(gather(view, (Interval){elapsed_ns, false}, &lines));
    if (!view->json) {
        printf("In %.3f s:\n", seconds(elapsed_ns));
        return print_lines(view, &lines);
    }
    json_auto_t *object = interval_json(&lines, elapsed_ns);
    if (view->intervals && json_object_set(object, "intervals", view->intervals) < 0)
        return -ENOMEM;
    return output_json(json_incref(object));
}

/* perfsnap stat */
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "cli/daemon/target.h"
#include "cli/options/verb.h"
#include "cli/output/file.h"
#include "cli/output/json.h"
#include "cli/output/table.h"
#include "cli/verbs/stat/events.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/profile/profile.h"

#define INTERVAL_MIN_NS (10 * NS_PER_MS) /* below it, the reading is most of what is counted */

typedef struct StatView {
    const StatEvents *events;
    bool per_cpu;
    bool json;
    json_t *intervals; /* they wait for the end, as the output is one object */
    uint64_t reported_ns;
} StatView;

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

static void stat_view_deinit(StatView *view)
{
    json_decref(view->intervals);
}

/* This and the totals follow a stat_events_read(). `elapsed_ns` counts from the start. */
static int stat_view_interval(StatView *view, uint64_t elapsed_ns)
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

static int stat_view_totals(StatView *view, uint64_t elapsed_ns)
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

typedef struct Stat {
    TextList event_names;
    CpuSet cpus;
    bool whole_machine, per_cpu, json;
    uint64_t interval_ns;
    const char *output;
    Target target;
} Stat;

static void stat_deinit(Stat *stat)
{
    text_list_deinit(&stat->event_names);
    target_deinit(&stat->target);
}

static int parse_span(const char *text, uint64_t min_ns, uint64_t *out_ns, Error *error)
{
    TRY(units_parse_span(text, out_ns, error));
    if (*out_ns < min_ns)
        return ERROR(error, -ERANGE, "\"%s\" is too short; the least is %s", text,
                     units_format_span(min_ns).text);
    return 0;
}

/* -ENOENT for an option that is not one of stat's. */
static int take_option(Stat *stat, int option, Error *error)
{
    uint64_t pid;
    switch (option) {
    case 'e':
        if (optarg[0] == '\0')
            return ERROR(error, -EINVAL, "-e needs an event; \"perfsnap events\" lists them");
        return text_list_add(&stat->event_names, optarg);
    case 'C':
        stat->whole_machine = true;
        return cpuset_parse(optarg, &stat->cpus, error);
    case 'p':
        TRY(units_parse_number(optarg, 1, INT_MAX, &pid, error));
        stat->target.pid = (pid_t)pid;
        return 0;
    case 'a':
        stat->whole_machine = true;
        return 0;
    case 'A':
        stat->per_cpu = true;
        return 0;
    case 'd':
        return parse_span(optarg, NS_PER_MS, &stat->target.duration_ns, error);
    case 'I':
        return parse_span(optarg, INTERVAL_MIN_NS, &stat->interval_ns, error);
    case 'o':
        stat->output = optarg;
        return 0;
    case 'j':
        stat->json = true;
        return 0;
    default:
        return -ENOENT;
    }
}

static const char letters[] = "+:e:C:p:aAd:I:o:";
static const struct option options[] = {
    {"event", required_argument, NULL, 'e'},    {"cpus", required_argument, NULL, 'C'},
    {"pid", required_argument, NULL, 'p'},      {"all", no_argument, NULL, 'a'},
    {"per-cpu", no_argument, NULL, 'A'},        {"duration", required_argument, NULL, 'd'},
    {"interval", required_argument, NULL, 'I'}, {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, 'j'},           {0},
};

static int parse_arguments(Stat *stat, int argc, char **argv)
{
    Error error = {0};
    for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        int r = take_option(stat, option, &error);
        if (r == -ENOENT)
            return verb_option_error(option, argv);
        if (r < 0)
            return verb_usage_error(argv[0], "%s", error_text(&error, r));
    }

    Target *target = &stat->target;
    target->command = optind < argc ? &argv[optind] : NULL;
    if (target->pid != 0 && (target->command || stat->whole_machine))
        return verb_usage_error(argv[0],
                                "-p goes with none of -a, -C and a command; -d sets how long");
    stat->whole_machine |= target->pid == 0 && !target->command;
    if (stat->per_cpu && !stat->whole_machine)
        return verb_usage_error(argv[0], "--per-cpu counts whole CPUs; add -a or -C, without -p");
    return EXIT_SUCCESS;
}

static uint64_t time_since_start_ns(const Stat *stat)
{
    return monotonic_ns() - stat->target.started_ns;
}

/* Intervals keep to their grid, and those that have passed already are left out. */
static uint64_t next_report_ns(const Stat *stat)
{
    if (stat->interval_ns == 0)
        return UINT64_MAX;
    uint64_t now_ns = monotonic_ns();
    uint64_t left_ns = stat->interval_ns - (now_ns - stat->target.started_ns) % stat->interval_ns;
    return left_ns < UINT64_MAX - now_ns ? now_ns + left_ns : UINT64_MAX;
}

static int count(Stat *stat, StatEvents *events, bool on_exec, Error *error)
{
    CLEANUP(stat_view_deinit)
    StatView view = {.events = events, .per_cpu = stat->per_cpu, .json = stat->json};
    if (!on_exec)
        TRY(stat_events_start(events, error));
    TRY(target_start(&stat->target, error));
    while (TRY(target_wait(&stat->target, events->client.fd, next_report_ns(stat), error)) == 0) {
        uint64_t so_far_ns = time_since_start_ns(stat);
        TRY(stat_events_read(events, error));
        TRY(stat_view_interval(&view, so_far_ns));
    }

    uint64_t total_ns = time_since_start_ns(stat);
    TRY(stat_events_stop(events, error));
    TRY(stat_events_read(events, error));
    if (stat->interval_ns != 0)
        TRY(stat_view_interval(&view, total_ns));
    return stat_view_totals(&view, total_ns);
}

static void warn_of_narrowing(const StatEvents *events)
{
    VEC_FOREACH (event, &events->list) {
        if (event->user_only) {
            log_warning(0, "only user space is counted, as kernel.perf_event_paranoid is above 1; "
                           "switches and migrations happen in the kernel, and show as 0");
            return;
        }
    }
}

static int measure(Stat *stat, Error *error)
{
    TRY(target_prepare(&stat->target, error));

    /* The command has its own standard output by now. */
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    if (stat->output) {
        TRY(output_file_open(&file, stat->output, 0666, error));
        TRY(SYS(dup2(file.fd, STDOUT_FILENO)));
    }

    CLEANUP(stat_events_deinit) StatEvents events = STAT_EVENTS_EMPTY;
    StatScope scope = {
        .names = &stat->event_names,
        .cpus = &stat->cpus,
        .pid = stat->whole_machine ? 0 : stat->target.pid,
        .on_exec = !stat->whole_machine && stat->target.command,
    };
    TRY(stat_events_allocate(&events, &scope, error));
    warn_of_narrowing(&events);
    if (scope.on_exec && target_is_set_id(&stat->target))
        log_warning(0,
                    "%s goes uncounted: " TARGET_SET_ID_CAUSE
                    "; count the whole machine instead, with \"sudo perfsnap stat -a\"",
                    stat->target.command[0]);
    TRY(count(stat, &events, scope.on_exec, error));

    int r = SYS(fflush(stdout));
    if (r < 0)
        return ERROR(error, r, "cannot write the counts: %m");
    return stat->output ? output_file_commit(&file, error) : 0;
}

static int run(int argc, char **argv)
{
    CLEANUP(stat_deinit) Stat stat = {.target = TARGET_EMPTY};
    TRY_STATUS(parse_arguments(&stat, argc, argv));

    Error error = {0};
    return target_exit_status(&stat.target, verb_exit_status(measure(&stat, &error), &error));
}

const Verb stat_verb = {
    .name = "stat",
    .summary = "count events, without sampling",
    .help =
        "Usage: perfsnap stat [OPTION]... [-- COMMAND...]\n"
        "\n"
        "Counts events in a command or a process, with its threads and children, or on the whole\n"
        "machine, until it ends, the duration has passed or Ctrl-C. A count that the kernel had\n"
        "to multiplex is scaled up and marked. With a command, the exit status is the command's.\n"
        "\n"
        "Options:\n"
        "  -e, --event EVENTS   a list with commas; repeats. The default is CPU time, switches,\n"
        "                       migrations, faults, cycles, instructions and branches\n"
        "  -p, --pid PID        count this process\n"
        "  -a, --all            count the whole machine, also while a command runs\n"
        "  -C, --cpus LIST      the same on these CPUs, such as 0-3,8\n"
        "  -A, --per-cpu        show each CPU too\n"
        "  -d, --duration SPAN  stop after this long, such as 10s\n"
        "  -I, --interval SPAN  also show the counts of each such span, such as 500ms\n"
        "  -o, --output FILE    write the counts there, apart from the command's output\n"
        "      --json           print JSON\n"
        "\n"
        "Examples:\n"
        "  perfsnap stat -- make\n"
        "  perfsnap stat -e cycles:u,instructions:u -p 812 -d 10s\n"
        "  perfsnap stat -a -A -I 1s -e context-switches\n",
    .run = run,
    .letters = letters,
    .options = options,
};

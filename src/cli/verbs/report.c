/* perfsnap report */
#include <inttypes.h>
#include <math.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/advice.h"
#include "cli/output/coverage.h"
#include "cli/output/json.h"
#include "cli/output/progress.h"
#include "cli/output/ranking.h"
#include "cli/output/resources.h"
#include "cli/output/unmatched.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/scripts.h"
#include "query/analysis/first-rows.h"
#include "query/analysis/timeline.h"
#include "query/selection/named-functions.h"
#include "query/selection/read.h"

enum { DEFAULT_LIMIT = 25, RELATIONS = RELATION_CALLEES + 1 };
enum { BARS_DEFAULT = 72, BAR_LINES = 3 };

/* JSON lists every second for as long as the snapshots are kept by default, and a little more. */
enum { POINTS_DRAWN_MAX = 100000, POINTS_LISTED_MAX = 8 * 24 * 3600 };

typedef struct Report {
    Selection selection;
    Grouping by;
    const char *functions[RELATIONS]; /* of --callers and --callees */
    RankingView view;
    bool has_limit, has_timeline, json;

    Ranking *rankings[RELATIONS]; /* that of RELATION_NONE always exists */
    Timeline timeline;
    ResourceTable resources;
    Coverage coverage;
    NamedFunctions named; /* in any profile */
    bool was_read_as[2];  /* by whether the functions' names implied --native in a profile */
} Report;

static void forget_samples(Report *report)
{
    for (size_t i = 0; i < RELATIONS; i++)
        ranking_free(TAKE(report->rankings[i]));
    timeline_deinit(&report->timeline);
    resource_table_deinit(&report->resources);
    coverage_deinit(&report->coverage);
    report->timeline = (Timeline){0};
    report->resources = (ResourceTable){0};
    report->coverage = (Coverage){0};
}

static void report_deinit(Report *report)
{
    selection_deinit(&report->selection);
    forget_samples(report);
}

static bool has_focus(const Report *report)
{
    return report->functions[RELATION_CALLERS] || report->functions[RELATION_CALLEES];
}

static void note_named_functions(Report *report, const Catalog *catalog)
{
    if (catalog_languages(catalog) == 0)
        return;
    named_functions_find(&report->selection, catalog, &report->named);
    report->was_read_as[!selection_hides_runtime(&report->selection, catalog)] = true;
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Report *report = context;
    note_named_functions(report, &profile->catalog);
    for (size_t i = 0; i < RELATIONS; i++)
        if (report->rankings[i])
            TRY(ranking_add(report->rankings[i], profile));
    TRY(resource_table_add(&report->resources, profile));
    return report->has_timeline ? timeline_add(&report->timeline, profile) : 0;
}

static int read_samples(Report *report, Error *error)
{
    ReadProgress progress = read_progress_start();
    if (report->selection.needs == NEEDS_SUMS)
        return first_rows_read(&report->selection,
                               (FirstRows){report->view.cumulative, report->view.limit},
                               &progress.observer, &report->rankings[RELATION_NONE],
                               &report->resources, &report->coverage, error);
    for (Relation i = RELATION_NONE; i <= RELATION_CALLEES; i++) {
        if (i != RELATION_NONE && !report->functions[i])
            continue;
        TRY(ranking_new(report->by, NULL, &report->rankings[i]));
        ranking_focus(report->rankings[i], i, report->functions[i]);
        report->rankings[i]->is_pattern =
            i != RELATION_NONE &&
            selection_wanted_function(&report->selection, report->functions[i]).is_pattern;
    }
    if (report->selection.paths.count == 0)
        report->timeline.points_max = report->json ? POINTS_LISTED_MAX : POINTS_DRAWN_MAX;
    return selection_read(&report->selection, &progress.observer, add_profile, report,
                          &report->coverage, error);
}

/* Each profile has decided by its own functions, but the rows must be of one kind. */
static int settle_native(Report *report, Error *error)
{
    Selection *selection = &report->selection;
    if (!selection->without_runtime || !report->was_read_as[false] || !report->was_read_as[true] ||
        !selection_can_be_read_again(selection))
        return 0;
    selection->named = report->named;
    forget_samples(report);
    return read_samples(report, error);
}

static int gather(Report *report, Error *error)
{
    TRY(read_samples(report, error));
    TRY(settle_native(report, error));
    report->view.duration_ns = coverage_duration_ns(&report->coverage);
    report->view.coverage = &report->coverage;
    resource_table_sort(&report->resources);
    TRY(timeline_finish(&report->timeline, &report->coverage.sampled));
    for (size_t i = RELATION_CALLERS; i < RELATIONS; i++)
        if (report->rankings[i] && report->rankings[i]->focused.samples == 0)
            return code_index_no_such_function(&report->rankings[i]->code, report->functions[i],
                                               error);
    return 0;
}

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

static void draw_timeline(const Timeline *timeline, const SpanList *covered,
                          const Terminal *terminal, Buffer *out)
{
    Bars bars = {0};
    timeline_to_bars(timeline, covered, MIN(terminal->width ?: BARS_DEFAULT, (size_t)BARS_MAX),
                     &bars);
    if (bars.top > 0) {
        buffer_printf(out, "\nThe busiest second of each %s, from %s:\n",
                      units_format_span(bars.seconds_each * NS_PER_S).text,
                      time_text(covered->items[0].start_ns).text);
        for (int line = BAR_LINES - 1; line >= 0; line--)
            draw_line(&bars, line, terminal, out);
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

/* A module that could not be read has no build ID, so a namesake that has one was read. */
static bool was_read(const Ranking *ranking, const CodeModule *module)
{
    if (text_equal(ranking_text(ranking, module->path), MODULE_KERNEL))
        return ranking->has_kernel_names;
    VEC_FOREACH (other, &ranking->code.modules)
        if (other->path == module->path && other->build_id != 0)
            return true;
    return false;
}

static void advise(const Ranking *ranking, const CodeModule *module, bool under_way, Buffer *out)
{
    UnnamedModule unnamed = {.name = ranking_text(ranking, module->path),
                             .build_id = ranking_text(ranking, module->build_id),
                             .program = "",
                             .was_read = was_read(ranking, module),
                             .is_under_way = under_way};
    CLEANUP(advice_deinit) Advice advice = {0};
    advice_for_module(&unnamed, &advice);
    buffer_append_text(out, buffer_text(&advice.text));
    out->failed |= advice.text.failed;
}

static void describe_unnamed(const Ranking *ranking, bool under_way, Buffer *out)
{
    UnnamedModules unnamed = ranking_unnamed_modules(ranking);
    buffer_append_text(out, unnamed.count > 0 ? "\nWithout names:\n" : "");
    for (size_t i = 0; i < unnamed.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[unnamed.modules[i]];
        buffer_printf(out, "%5.1f%% in %s: ",
                      ranking_share(ranking, ranking->unnamed.items[unnamed.modules[i]].weight),
                      ranking_text(ranking, module->path));
        advise(ranking, module, under_way, out);
        buffer_append_byte(out, '\n');
    }
}

static json_t *unnamed_to_json(const Ranking *ranking, bool under_way)
{
    UnnamedModules unnamed = ranking_unnamed_modules(ranking);
    json_t *array = json_array();
    for (size_t i = 0; i < unnamed.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[unnamed.modules[i]];
        Count count = ranking->unnamed.items[unnamed.modules[i]];
        CLEANUP(buffer_deinit) Buffer advice = {0};
        advise(ranking, module, under_way, &advice);
        output_json_append(
            &array, json_pack("{s:s, s:I, s:f, s:o}", "module", ranking_text(ranking, module->path),
                              "samples", (json_int_t)count.samples, "percent",
                              ranking_share(ranking, count.weight), "advice",
                              advice.failed ? NULL : output_json_text(buffer_text(&advice))));
    }
    return array;
}

static void describe_waiting(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Selection *selection = &report->selection;
    double weight = count_estimate(report->rankings[RELATION_NONE]->total);
    terminal_append(terminal, STYLE_BOLD, "Waiting time", out);
    buffer_printf(out, " by %s", grouping_name(report->by));
    size_t named = 0;
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
        if (selection->waits >> kind & 1)
            buffer_printf(out, "%s%s", named++ ? ", " : " (", wait_kind_name(kind));
    buffer_printf(out, "%s: %.2f seconds, %.2f threads%s\n", named ? ")" : "", weight / NS_PER_S,
                  weight / (double)MAX(report->view.duration_ns, 1),
                  selection->without_idle || named ? "" : ", idle included");
}

static void describe_event(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Ranking *ranking = report->rankings[RELATION_NONE];
    const char *event = ranking->event ? ranking_text(ranking, ranking->event) : "no event";
    double weight = count_estimate(ranking->total);
    terminal_append(terminal, STYLE_BOLD,
                    ranking_is_of_time(ranking) ? "On-CPU time" : "On-CPU events", out);
    buffer_printf(out, " by %s (%s): ", grouping_name(report->by), event);
    if (ranking_is_of_time(ranking))
        buffer_printf(out, "%.2f CPU seconds, %.2f cores", weight / NS_PER_S,
                      weight / (double)MAX(report->view.duration_ns, 1));
    else
        buffer_printf(out, "%" PRIu64 " events", ranking->total.weight + ranking->total.missed);
    bool has_idle =
        !report->selection.without_idle || (report->by == BY_CPU && !report->coverage.idle);
    buffer_append_text(out, has_idle ? ", idle included\n" : "\n");
}

static int render_ranking(const Report *report, const Ranking *ranking, const Terminal *terminal,
                          Buffer *out)
{
    buffer_append_byte(out, '\n');
    if (ranking->relation != RELATION_NONE) {
        bool callers = ranking->relation == RELATION_CALLERS;
        buffer_printf(out, "%s of ", callers ? "Callers" : "Callees");
        text_append_clean(out, ranking->function, strlen(ranking->function));
        buffer_printf(out, " (%.1f%% in all, %.1f%% %s):\n",
                      ranking_share(ranking, ranking->focused.weight),
                      ranking_share(ranking, ranking->alone.weight),
                      callers ? "with no known caller" : "in itself");
    }
    CLEANUP(table_deinit) Table table = {0};
    TRY(ranking_to_table(ranking, &report->view, &table));
    return table_render(&table, terminal, out);
}

static int print_text(const Report *report)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    if (coverage_is_all_paused(&report->coverage)) {
        buffer_append_text(&out, "Nothing was sampled: the recording was paused.\n");
        coverage_describe(&report->coverage, &out);
        return terminal_print(&out);
    }
    if (report->selection.kind == SAMPLE_WAITING)
        describe_waiting(report, &terminal, &out);
    else
        describe_event(report, &terminal, &out);
    coverage_describe(&report->coverage, &out);
    held_back_describe(&report->resources, &report->selection, &out);
    if (report->coverage.samples == 0) {
        buffer_append_text(&out, "\nNo sample matches the selection.\n");
        return terminal_print(&out);
    }
    if (report->has_timeline)
        draw_timeline(&report->timeline, &report->coverage.sampled, &terminal, &out);
    for (size_t i = has_focus(report); i < RELATIONS; i++)
        if (report->rankings[i])
            TRY(render_ranking(report, report->rankings[i], &terminal, &out));
    describe_unnamed(report->rankings[RELATION_NONE], report->coverage.under_way, &out);
    return terminal_print(&out);
}

static json_t *focus_to_json(const Ranking *ranking, const RankingView *view)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "function", output_json_text(ranking->function),
                     "total", ranking_count_to_json(ranking, view, ranking->focused), "alone",
                     ranking_count_to_json(ranking, view, ranking->alone), "rows",
                     ranking_to_json(ranking, view));
}

static int print_json(const Report *report)
{
    const Ranking *ranking = report->rankings[RELATION_NONE];
    const RankingView *view = &report->view;
    json_t *object = json_pack("{s:s, s:s, s:s}", "by", grouping_name(report->by), "event",
                               ranking_text(ranking, ranking->event), "unit",
                               ranking_text(ranking, ranking->unit));
    output_json_set(&object, "coverage", coverage_to_json(&report->coverage));
    output_json_set(&object, "held_back",
                    held_back_to_json(&report->resources, &report->selection));
    output_json_set(&object, "total", ranking_count_to_json(ranking, view, ranking->total));
    output_json_set(&object, "rows", ranking_to_json(ranking, view));
    output_json_set(&object, "unnamed", unnamed_to_json(ranking, report->coverage.under_way));
    if (report->rankings[RELATION_CALLERS])
        output_json_set(&object, "callers",
                        focus_to_json(report->rankings[RELATION_CALLERS], view));
    if (report->rankings[RELATION_CALLEES])
        output_json_set(&object, "callees",
                        focus_to_json(report->rankings[RELATION_CALLEES], view));
    if (report->has_timeline) {
        output_json_set(&object, "timeline", timeline_to_json(&report->timeline));
        output_json_set(&object, "timeline_by_minute", json_boolean(report->timeline.by_minute));
        output_json_set(&object, "timeline_steps", steps_to_json(&report->timeline));
    }
    return output_json(object);
}

static int take_option(Report *report, int option, char **argv)
{
    switch (option) {
    case 'b':
        if (grouping_parse(optarg, &report->by) < 0)
            return verb_usage_error(argv[0],
                                    "--by takes symbol, module, program, process, thread, line, "
                                    "cgroup, cpu, host, user, parent or wait, not \"%s\"",
                                    optarg);
        break;
    case 'r':
    case 'd':
        report->functions[option == 'r' ? RELATION_CALLERS : RELATION_CALLEES] = optarg;
        return selection_take_function(&report->selection, optarg);
    case 'c':
        report->view.cumulative = true;
        break;
    case 't':
        report->has_timeline = true;
        break;
    case 'j':
        report->json = true;
        break;
    case 'n':
        report->has_limit = true;
        return verb_take_limit(argv, &report->view.limit);
    default:
        return selection_take_option(&report->selection, option, argv);
    }
    return EXIT_SUCCESS;
}

static int take_arguments(Report *report, int argc, char **argv)
{
    static const struct option options[] = {
        {"by", required_argument, NULL, 'b'},
        {"callers", required_argument, NULL, 'r'},
        {"callees", required_argument, NULL, 'd'},
        {"cumulative", no_argument, NULL, 'c'},
        {"timeline", no_argument, NULL, 't'},
        {"limit", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        TRY_STATUS(take_option(report, option, argv));
    if (has_focus(report) && report->by != BY_SYMBOL && report->by != BY_LINE)
        return verb_usage_error(argv[0], "--callers and --callees go with --by symbol or line");
    if (report->by == BY_WAIT)
        TRY_STATUS(selection_take_option(&report->selection, OPTION_WAITING, argv));
    if (report->by == BY_CPU && report->selection.kind == SAMPLE_WAITING)
        return verb_usage_error(
            argv[0], "a thread that waits is on no CPU; --wait cpu shows those that wait for one");
    if (!report->has_limit && !report->json)
        report->view.limit = DEFAULT_LIMIT;
    report->selection.keep_cpus = report->by == BY_CPU;
    if (grouping_is_summed(report->by, report->selection.kind) && !has_focus(report) &&
        !report->has_timeline)
        report->selection.needs = report->by == BY_SYMBOL ? NEEDS_SUMS : NEEDS_MODULE_SUMS;
    return selection_take_paths(&report->selection, argc, argv);
}

static int run(int argc, char **argv)
{
    CLEANUP(report_deinit)
    Report report = {
        .selection = {.without_idle = true, .without_runtime = true, .one_event = true}};
    TRY_STATUS(take_arguments(&report, argc, argv));
    Error error = {0};
    int r = gather(&report, &error);
    if (r >= 0)
        r = report.json ? print_json(&report) : print_text(&report);
    unmatched_warn_of_read(&report.coverage, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&report.coverage);
}

const Verb report_verb = {
    .name = "report",
    .summary = "rank what used the CPU, or what waited",
    .help =
        "Usage: perfsnap report [OPTION]... [SELECTION]\n"
        "\n"
        "Ranks what ran on the CPUs. Own is the share of samples taken in a function itself,\n"
        "and Cumul. includes all that it called. With --waiting it ranks what was off the CPUs,\n"
        "and a wait is the own time of the program's function that asked for it.\n"
        "\n"
        "Options:\n"
        "  --by symbol|module|line|program|process|thread|user|parent|cgroup|cpu|host|wait\n"
        "                    what a row is (default: symbol); wait implies --waiting\n"
        "  --callers SYMBOL  the functions that called this one\n"
        "  --callees SYMBOL  the functions that this one called\n"
        "  --cumulative      sort by the cumulative share, and give its time and samples\n"
        "  --timeline        draw the total second by second\n"
        "  -n, --limit N     show N rows, or all for 0 (default: 25, and all in JSON)\n"
        "  --json            print JSON\n"
        "\n" SELECTION_HELP "\n"
        "Examples:\n"
        "  perfsnap report --since 03:12 --until 03:13\n"
        "  perfsnap report --since -1h --timeline --by process\n"
        "  perfsnap report --since -30d --by program\n"
        "  perfsnap report --unit postgresql --callers memcpy\n"
        "  perfsnap report --waiting --unit shop --since -5min\n"
        "  perfsnap report --by parent --since 03:00 --until 03:01\n"
        "  perfsnap report --by host /srv/fleet\n",
    .run = run,
};

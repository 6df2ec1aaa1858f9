/* perfsnap report */
#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/unmatched.h"
#include "cli/verbs/report/view.h"

enum { DEFAULT_LIMIT = 25 };

static int take_option(Report *report, int option, char **argv)
{
    switch (option) {
    case 'b':
        if (grouping_parse(optarg, &report->by) < 0)
            return verb_usage_error(argv[0], "--by takes " GROUPING_NAMES ", not \"%s\"", optarg);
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
    case 'T':
        report->has_tree = true;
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

static void note_requirements(Report *report)
{
    const char *of_stacks = report->has_tree                      ? "--tree"
                            : report->functions[RELATION_CALLERS] ? "--callers"
                            : report->functions[RELATION_CALLEES] ? "--callees"
                            : report->view.cumulative             ? "--cumulative"
                                                                  : NULL;
    if (of_stacks)
        selection_require(&report->selection, (Requirement){LACKS_STACKS, .asker = of_stacks});
    if (report->has_timeline)
        selection_require(&report->selection, (Requirement){LACKS_SECONDS, .asker = "--timeline"});
}

static int take_arguments(Report *report, int argc, char **argv)
{
    static const struct option options[] = {
        {"by", required_argument, NULL, 'b'},
        {"callers", required_argument, NULL, 'r'},
        {"callees", required_argument, NULL, 'd'},
        {"cumulative", no_argument, NULL, 'c'},
        {"timeline", no_argument, NULL, 't'},
        {"tree", no_argument, NULL, 'T'},
        {"limit", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        TRY_STATUS(take_option(report, option, argv));
    if (report_has_neighbours(report) && report->by != BY_SYMBOL && report->by != BY_LINE)
        return verb_usage_error(argv[0], "--callers and --callees go with --by symbol or line");
    if (report->has_tree && (report->by != BY_SYMBOL || report_has_neighbours(report)))
        return verb_usage_error(argv[0], "--tree shows functions, and does not go with --by, "
                                         "--callers or --callees; --focus narrows it");
    TRY_STATUS(selection_take_grouping(&report->selection, report->by, argv));
    note_requirements(report);
    if (!report->has_limit && !report->json)
        report->view.limit = DEFAULT_LIMIT;
    if (grouping_is_summed(report->by, report->selection.kind) && !report_has_neighbours(report) &&
        !report->has_tree && !report->has_timeline)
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
    int r = report_gather(&report, &error);
    if (r >= 0)
        r = report.json ? report_print_json(&report) : report_print_text(&report);
    unmatched_warn_of_read(&report.coverage, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&report.coverage);
}

const Verb report_verb = {
    .name = "report",
    .summary = "rank what used the CPU, or what waited",
    .help = "Usage: perfsnap report [OPTION]... [SELECTION]\n"
            "\n"
            "Ranks what ran on the CPUs. Own is the share of samples taken in a function\n"
            "itself, and Cumul. includes all that it called. With --waiting it ranks what was\n"
            "off the CPUs, and a wait is the own time of the function that asked for it.\n"
            "\n"
            "Options:\n"
            "  --by symbol|module|line|stack|program|process|thread\n"
            "  --by user|parent|cgroup|cpu|host|wait\n"
            "                      what a row is (default: symbol); wait implies --waiting\n"
            "  --callers FUNCTION  the functions that called this one\n"
            "  --callees FUNCTION  the functions that this one called\n"
            "  --tree              the call tree from the roots down, to 1% or to --limit\n"
            "  --cumulative        sort by the cumulative share, with its time and samples\n"
            "  --timeline          draw the total and the first rows second by second\n"
            "  -n, --limit N       show N rows, or all for 0 (default: 25, and all in JSON)\n"
            "  --json              print JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap report --since 03:12 --until 03:13\n"
            "  perfsnap report --since -1h --timeline --by process\n"
            "  perfsnap report --since -30d --by program\n"
            "  perfsnap report --unit postgresql --callers memcpy\n"
            "  perfsnap report --tree --focus 'Cart.*' --thread 'worker-*'\n"
            "  perfsnap report --waiting --unit shop --since -5min\n"
            "  perfsnap report --by parent --since 03:00 --until 03:01\n"
            "  perfsnap report --by host /srv/fleet\n",
    .run = run,
};

/* perfsnap explain */
#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/progress.h"
#include "cli/output/unmatched.h"
#include "cli/verbs/explain/view.h"
#include "common/base/units.h"
#include "history/store/reader.h"
#include "query/selection/time-parse.h"

enum { DEFAULT_LIMIT = 10 };

typedef struct Arguments {
    Selection selection;
    GivenSelection given;
    FindingsRequest request;
    bool json;
} Arguments;

static const struct option options[] = {
    {"baseline", required_argument, NULL, 'b'},
    {"limit", required_argument, NULL, 'n'},
    {"json", no_argument, NULL, 'j'},
    SELECTION_OPTIONS,
    {0},
};

static void arguments_deinit(Arguments *arguments)
{
    selection_deinit(&arguments->selection);
    VEC_DEINIT(&arguments->given.options);
}

static int take_baseline(Span *baseline, char **argv)
{
    Error error = {0};
    *baseline = (Span){0};
    int r = time_parse_span(optarg, realtime_ns(), baseline, &error);
    if (r == -EINVAL)
        return verb_usage_error(argv[0], "--baseline: %s", error.text);
    baseline->end_ns = baseline->end_ns ?: INT64_MAX;
    return verb_exit_status(r, &error);
}

static int take_selection_option(Arguments *arguments, int id, char **argv)
{
    if (id == OPTION_IDLE)
        return verb_usage_error(argv[0], "--idle: idle time is never a finding");
    TRY_STATUS(selection_take_option(&arguments->selection, id, argv));
    const struct option *option = options;
    while (option->val != id)
        option++;
    GivenOption given = {id, option->name, option->has_arg ? optarg : NULL};
    return verb_exit_status(VEC_PUSH(&arguments->given.options, given), &(Error){0});
}

static int take_option(Arguments *arguments, int option, char **argv)
{
    switch (option) {
    case 'b':
        return take_baseline(&arguments->request.baseline, argv);
    case 'n':
        return verb_take_limit(argv, &arguments->request.limit);
    case 'j':
        arguments->json = true;
        return EXIT_SUCCESS;
    default:
        return take_selection_option(arguments, option, argv);
    }
}

/* Files are taken whole. A history that is not the daemon's may have ended long ago. */
static int choose_last_hour(Selection *selection)
{
    if (selection->since_ns > 0 || selection->paths.count > 0)
        return 0;
    uint64_t end_ns = MIN(selection->until_ns ?: UINT64_MAX, realtime_ns());
    AUTO_VEC SpanList spans = {0};
    if (!selection_is_of_daemon(selection) && selection->until_ns == 0 &&
        history_spans(buffer_text(&selection->history_folder), &spans, NULL) == -ENOMEM)
        return -ENOMEM;
    if (spans.count > 0)
        end_ns = spans.items[spans.count - 1].end_ns;
    selection->since_ns = (end_ns - MIN(end_ns, NS_PER_HOUR)) / NS_PER_S * NS_PER_S;
    return 0;
}

static int answer(Arguments *arguments, Findings *findings, Error *error)
{
    TRY(choose_last_hour(&arguments->selection));
    ReadProgress progress = read_progress_start();
    TRY(findings_find(&arguments->request, &progress.observer, findings, error));
    arguments->given.paths = &arguments->selection.paths;
    arguments->given.has_many_hosts = findings->coverage.hosts.count > 1;
    ExplainView view = {findings, &arguments->given};
    return arguments->json ? explain_print_json(&view) : explain_print_text(&view);
}

static int run(int argc, char **argv)
{
    CLEANUP(arguments_deinit) Arguments arguments = {.selection = {.without_runtime = true}};
    arguments.request = (FindingsRequest){&arguments.selection, .limit = DEFAULT_LIMIT};
    for (int option; (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        TRY_STATUS(take_option(&arguments, option, argv));
    TRY_STATUS(selection_take_paths(&arguments.selection, argc, argv));

    CLEANUP(findings_deinit) Findings findings = {0};
    Error error = {0};
    int r = answer(&arguments, &findings, &error);
    unmatched_warn(&findings.coverage.unmatched, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&findings.coverage);
}

const Verb explain_verb = {
    .name = "explain",
    .summary = "find what was unusual, and say why",
    .help = "Usage: perfsnap explain [OPTION]... [SELECTION]\n"
            "\n"
            "Finds the spikes, steps and drifts in CPU time, waiting, throttling, memory and\n"
            "new processes. It says each incident once, by its cause, with a command that\n"
            "shows the evidence. The gravest comes first. Without --since it takes the last\n"
            "hour, or all of the files that are named. With --waiting it judges only waits.\n"
            "\n"
            "Options:\n"
            "  --baseline FROM..TO  compare with this time, not with the rest of the span\n"
            "  -n, --limit N        show N findings, or all for 0 (default: 10)\n"
            "  --json               print JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap explain\n"
            "  perfsnap explain --unit shop --since yesterday\n"
            "  perfsnap explain --since -10min --baseline -2h..-1h\n",
    .run = run,
};

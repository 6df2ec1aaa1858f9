/* perfsnap diff */
#include "cli/options/selection.h"
#include "cli/options/size-limit.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/page.h"
#include "cli/output/progress.h"
#include "cli/output/unmatched.h"
#include "cli/verbs/diff/page.h"
#include "cli/verbs/diff/view.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "query/selection/look-ahead.h"
#include "query/selection/time-parse.h"

enum { DEFAULT_LIMIT = 15, EXIT_REGRESSED = 3, EXIT_INCONCLUSIVE = 4 };

#define WORK_MIN 1e-9 /* these keep every rate and its square finite */
#define AMOUNT_MAX 1e18

typedef struct Arguments {
    DiffRequest request;
    VEC(double) work[SIDES];
    DiffView view;
    const char *html_path;
    bool has_limit, has_max_size, json;
} Arguments;

static void arguments_deinit(Arguments *arguments)
{
    selection_deinit(&arguments->request.selection);
    for (Side side = BEFORE; side < SIDES; side++) {
        VEC_DEINIT(&arguments->request.runs[side]);
        VEC_DEINIT(&arguments->work[side]);
    }
}

static int take_run(Arguments *arguments, Side side, char *what, char **argv)
{
    Run run = {.work = 1};
    const char *dots = strstr(what, "..");
    Error error = {0};
    int r = 0;
    if (!dots || dots[2] == '/' || access(what, F_OK) == 0)
        run.path = what;
    else
        r = time_parse_span(what, realtime_ns(), &run.span, &error);
    if (r == -EINVAL)
        return verb_usage_error(argv[0], "%s", error.text);
    return verb_exit_status(r ?: VEC_PUSH(&arguments->request.runs[side], run), &error);
}

static bool parse_amount(const char *text, const char *unit, double min, double *out)
{
    char *end;
    *out = strtod(text, &end);
    return end > text && (*end == '\0' || text_equal(end, unit)) && *out >= min &&
           *out <= AMOUNT_MAX;
}

static int take_work(Arguments *arguments, Side side, char **argv)
{
    double work;
    if (!parse_amount(optarg, "", WORK_MIN, &work))
        return verb_usage_error(argv[0], "the work done must be a number above 0, not \"%s\"",
                                optarg);
    return verb_exit_status(VEC_PUSH(&arguments->work[side], work), &(Error){0});
}

static int take_option(Arguments *arguments, int option, char **argv)
{
    DiffRequest *request = &arguments->request;
    switch (option) {
    case 'b':
    case 'a':
        return take_run(arguments, option == 'b' ? BEFORE : AFTER, optarg, argv);
    case 'B':
    case 'A':
        return take_work(arguments, option == 'B' ? BEFORE : AFTER, argv);
    case 'r':
        request->per = PER_RUN;
        break;
    case 'f':
        request->has_gate = true;
        if (!parse_amount(optarg, "%", 0, &request->gate_percent))
            return verb_usage_error(argv[0], "--fail-above takes a percentage, not \"%s\"", optarg);
        break;
    case 'y':
        if (grouping_parse(optarg, &request->by) < 0)
            return verb_usage_error(argv[0], "--by takes " GROUPING_NAMES ", not \"%s\"", optarg);
        break;
    case 'l':
        arguments->view.with_noise = true;
        break;
    case 'H':
        arguments->html_path = optarg;
        request->keep_profiles = true;
        break;
    case 'M':
        arguments->has_max_size = true;
        return size_limit_take(argv[0], "--max-size", optarg, HTML_LEAST_MAX_BYTES,
                               &request->page_max_bytes);
    case 'j':
        arguments->json = true;
        break;
    case 'n':
        arguments->has_limit = true;
        return verb_take_limit(argv, &arguments->view.limit);
    default:
        return selection_take_option(&request->selection, option, argv);
    }
    return EXIT_SUCCESS;
}

static int take_words(Arguments *arguments, int argc, char **argv)
{
    DiffRequest *request = &arguments->request;
    const RunList *runs = request->runs;
    if (runs[BEFORE].count == 0 && runs[AFTER].count == 0 && argc - optind == 2) {
        TRY_STATUS(take_run(arguments, BEFORE, argv[optind], argv));
        TRY_STATUS(take_run(arguments, AFTER, argv[optind + 1], argv));
        optind = argc;
    }
    if (runs[BEFORE].count == 0 || runs[AFTER].count == 0)
        return verb_usage_error(argv[0], "diff needs two files, or both --before and --after");
    if (optind < argc && !diff_has_span(request))
        return verb_usage_error(argv[0],
                                "%s belongs to no side; give each run its own --before or --after",
                                argv[optind]);
    return diff_has_span(request) ? selection_take_paths(&request->selection, argc, argv)
                                  : EXIT_SUCCESS;
}

/* A function's name must mean the same on both sides. */
static int look_ahead_in_files(DiffRequest *request)
{
    CLEANUP(selection_deinit) Selection files = {.kind = request->selection.kind};
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_FOREACH (run, &request->runs[side])
            if (run->path)
                TRY(text_list_add(&files.paths, run->path));
    return files.paths.count > 0 ? selection_look_ahead(&request->selection, &files) : 0;
}

static int assign_work(Arguments *arguments, char **argv)
{
    if (arguments->work[BEFORE].count == 0 && arguments->work[AFTER].count == 0)
        return EXIT_SUCCESS;
    arguments->request.per = PER_WORK;
    for (Side side = BEFORE; side < SIDES; side++) {
        RunList *runs = &arguments->request.runs[side];
        size_t given = arguments->work[side].count;
        if (given != 1 && given != runs->count)
            return verb_usage_error(argv[0], "give --%s-work once, or once for each run",
                                    side_name(side));
        for (size_t i = 0; i < runs->count; i++)
            runs->items[i].work = arguments->work[side].items[given == 1 ? 0 : i];
    }
    return EXIT_SUCCESS;
}

static int compare_and_print(const Arguments *arguments, Diff *diff, Error *error)
{
    ReadProgress progress = read_progress_start();
    TRY(diff_run(&arguments->request, &progress.observer, diff, error));
    if (arguments->html_path)
        TRY(diff_write_page(diff, arguments->html_path, error));
    if (arguments->html_path && text_equal(arguments->html_path, "-"))
        return 0;
    DiffView view = arguments->view;
    view.diff = diff;
    return arguments->json ? diff_print_json(&view) : diff_print_text(&view);
}

/* Runs that were gathered in a folder are added up, which makes the side with more look slower. */
static void warn_of_folders(const Diff *diff)
{
    const DiffRequest *request = diff->request;
    size_t files[SIDES] = {diff->coverages[BEFORE].files, diff->coverages[AFTER].files};
    size_t runs[SIDES] = {request->runs[BEFORE].count, request->runs[AFTER].count};
    if (diff->per == PER_SECOND || diff_has_span(request) ||
        files[BEFORE] * runs[AFTER] == files[AFTER] * runs[BEFORE])
        return;
    log_warning(0,
                "a folder counts as one run, so %zu file%s before and %zu after are %zu and %zu "
                "runs; if each file is a run, give each its own --before or --after",
                files[BEFORE], files[BEFORE] == 1 ? "" : "s", files[AFTER], runs[BEFORE],
                runs[AFTER]);
}

static int answer(const Arguments *arguments)
{
    CLEANUP(diff_deinit) Diff diff = {0};
    Error error = {0};
    int r = compare_and_print(arguments, &diff, &error);
    unmatched_warn_of_read(&diff.coverages[BEFORE], "before: ");
    unmatched_warn_of_read(&diff.coverages[AFTER], "after: ");
    if (r < 0)
        return verb_exit_status(r, &error);
    warn_of_folders(&diff);
    if (diff.gate.verdict != GATE_PASSED)
        return diff.gate.verdict == GATE_FAILED ? EXIT_REGRESSED : EXIT_INCONCLUSIVE;
    return coverage_exit_status(&diff.coverages[BEFORE])
               ?: coverage_exit_status(&diff.coverages[AFTER]);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"before", required_argument, NULL, 'b'},
        {"after", required_argument, NULL, 'a'},
        {"before-work", required_argument, NULL, 'B'},
        {"after-work", required_argument, NULL, 'A'},
        {"per-run", no_argument, NULL, 'r'},
        {"fail-above", required_argument, NULL, 'f'},
        {"by", required_argument, NULL, 'y'},
        {"all", no_argument, NULL, 'l'},
        {"html", required_argument, NULL, 'H'},
        {"max-size", required_argument, NULL, 'M'},
        {"limit", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    CLEANUP(arguments_deinit)
    Arguments arguments = {
        .request = {.selection = {.without_idle = true, .without_runtime = true, .one_event = true},
                    .page_max_bytes = HTML_DEFAULT_MAX_BYTES}};
    for (int option; (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        TRY_STATUS(take_option(&arguments, option, argv));
    if (arguments.has_max_size && !arguments.html_path)
        return verb_usage_error(argv[0], "--max-size is the size of the page, and needs --html");
    TRY_STATUS(selection_take_grouping(&arguments.request.selection, arguments.request.by, argv));
    if (arguments.request.has_gate)
        selection_require(&arguments.request.selection,
                          (Requirement){LACKS_SAMPLES, .asker = "--fail-above"});
    TRY_STATUS(take_words(&arguments, argc, argv));
    TRY_STATUS(assign_work(&arguments, argv));
    TRY_STATUS(verb_exit_status(look_ahead_in_files(&arguments.request), &(Error){0}));
    for (Side side = BEFORE; side < SIDES; side++)
        run_list_drop_repeats(&arguments.request.runs[side]);
    if (!arguments.has_limit && !arguments.json)
        arguments.view.limit = DEFAULT_LIMIT;
    return answer(&arguments);
}

const Verb diff_verb = {
    .name = "diff",
    .summary = "tell what changed between two times, builds or sets of runs",
    .help = "Usage: perfsnap diff [OPTION]... --before WHAT --after WHAT [SELECTION]\n"
            "       perfsnap diff [OPTION]... WHAT WHAT\n"
            "\n"
            "Lists the functions and call paths whose use of the CPU changed by more than\n"
            "noise. WHAT is one run: a file, a folder, or a span such as 02:00..03:00.\n"
            "Functions match by name. Rates are in cores, unless the work that was done is\n"
            "given. With --waiting they are in waiting threads, and a single wait is noise\n"
            "unless it fills most of its side.\n"
            "\n"
            "Options:\n"
            "  --before WHAT         a run of the old; repeat it for several\n"
            "  --after WHAT          a run of the new; repeat it for several\n"
            "  --by symbol|module|line|stack|program|process|thread\n"
            "  --by user|parent|cgroup|cpu|host|wait\n"
            "                        what a row is (default: symbol); wait implies --waiting\n"
            "  --per-run             every run did the same work: compare CPU seconds a run\n"
            "  --before-work N       the work done, such as requests: once, or for each run\n"
            "  --after-work N        the same for the new\n"
            "  --fail-above PERCENT  exit with 3 if a real rise exceeds this share of the old\n"
            "                        total, and with 4 if the total's does but the runs are\n"
            "                        too few to tell\n"
            "  --all                 list what is within noise too\n"
            "  --html FILE           also write a page with a coloured flame graph\n"
            "  --max-size SIZE       thin the page to this size, or none (default: 10 MB)\n"
            "  -n, --limit N         show N rows, or all for 0 (default: 15, and all in JSON)\n"
            "  --json                print JSON\n"
            "\n" SELECTION_HELP "\n"
            "Examples:\n"
            "  perfsnap diff --before 02:00..03:00 --after 03:00..04:00 --unit shop\n"
            "  perfsnap diff --by wait --before -1h..-5min --after -5min..\n"
            "  perfsnap diff --per-run --fail-above 5 old.xml.gz new.xml.gz\n"
            "  perfsnap diff --html canary.html /srv/fleet/stable /srv/fleet/canary\n",
    .run = run,
};

/* perfsnap diff: its arguments. */
#include "query/analysis/diff.h"

#include <sys/stat.h>

#include "cli/options/verb.h"
#include "common/base/clock.h"
#include "query/selection/time-parse.h"

enum { DEFAULT_LIMIT = 15 };

#define WORK_MIN 1e-9 /* these keep every rate and its square finite */
#define AMOUNT_MAX 1e18

typedef struct Arguments {
    DiffRequest request;
    VEC(double) work[SIDES];
    bool has_limit;
} Arguments;

static void arguments_deinit(Arguments *arguments)
{
    selection_deinit(&arguments->request.selection);
    for (Side side = BEFORE; side < SIDES; side++) {
        VEC_DEINIT(&arguments->request.runs[side]);
        VEC_DEINIT(&arguments->work[side]);
    }
}

/* Either end may be left out. */
static int parse_span(const char *text, const char *dots, Span *span, Error *error)
{
    AUTO_FREE char *start = strndup(text, (size_t)(dots - text));
    const char *end = dots + strlen("..");
    if (!start)
        return -ENOMEM;
    if (*start)
        TRY(when_parse(start, realtime_ns(), &span->start_ns, error));
    if (*end)
        TRY(when_parse(end, realtime_ns(), &span->end_ns, error));
    if (span->end_ns > 0 && span->end_ns <= span->start_ns)
        return ERROR(error, -EINVAL, "the span %s does not end after it starts", text);
    return 0;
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
        r = parse_span(what, dots, &run.span, &error);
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
        request->view.per = PER_RUN;
        break;
    case 'f':
        request->view.gate.active = true;
        if (!parse_amount(optarg, "%", 0, &request->view.gate.limit_percent))
            return verb_usage_error(argv[0], "--fail-above takes a percentage, not \"%s\"", optarg);
        break;
    case 'l':
        request->view.with_noise = true;
        break;
    case 'i':
        request->selection.without_idle = false;
        break;
    case 'H':
        request->html_path = optarg;
        break;
    case 'j':
        request->json = true;
        break;
    case 'n':
        arguments->has_limit = true;
        return verb_take_limit(argv, &request->view.limit);
    default:
        return selection_take_option(&request->selection, option, argv);
    }
    return EXIT_SUCCESS;
}

static bool has_span(const DiffRequest *request)
{
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_FOREACH (run, &request->runs[side])
            if (!run->path)
                return true;
    return false;
}

static int take_words(Arguments *arguments, int argc, char **argv)
{
    DiffRequest *request = &arguments->request;
    const RunList *runs = request->runs;
    if (runs[BEFORE].count == 0 && runs[AFTER].count == 0 && argc - optind == 2)
        return take_run(arguments, BEFORE, argv[optind], argv)
                   ?: take_run(arguments, AFTER, argv[optind + 1], argv);
    if (runs[BEFORE].count == 0 || runs[AFTER].count == 0)
        return verb_usage_error(argv[0], "diff needs two files, or both --before and --after");
    if (optind < argc && !has_span(request))
        return verb_usage_error(argv[0],
                                "%s belongs to no side; give each run its own --before or --after",
                                argv[optind]);
    return selection_take_paths(&request->selection, argc, argv);
}

static int share_out_work(Arguments *arguments, char **argv)
{
    if (arguments->work[BEFORE].count == 0 && arguments->work[AFTER].count == 0)
        return EXIT_SUCCESS;
    arguments->request.view.per = PER_WORK;
    for (Side side = BEFORE; side < SIDES; side++) {
        RunList *runs = &arguments->request.runs[side];
        size_t given = arguments->work[side].count;
        if (given != 1 && given != runs->count)
            return verb_usage_error(argv[0], "give --%s-work once, or once for each run",
                                    side == BEFORE ? "before" : "after");
        for (size_t i = 0; i < runs->count; i++)
            runs->items[i].work = arguments->work[side].items[given == 1 ? 0 : i];
    }
    return EXIT_SUCCESS;
}

static bool same_run(const Run *a, const Run *b)
{
    struct stat x;
    struct stat y;
    if (!a->path || !b->path)
        return !a->path && !b->path && memcmp(&a->span, &b->span, sizeof(Span)) == 0;
    return stat(a->path, &x) == 0 && stat(b->path, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

/* A run given twice would pass for two that agree perfectly. */
static void drop_repeats(RunList *runs)
{
    size_t kept = 0;
    VEC_FOREACH (candidate, runs) {
        size_t i = 0;
        while (i < kept && !same_run(&runs->items[i], candidate))
            i++;
        if (i == kept)
            runs->items[kept++] = *candidate;
    }
    runs->count = kept;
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
        {"all", no_argument, NULL, 'l'},
        {"idle", no_argument, NULL, 'i'},
        {"html", required_argument, NULL, 'H'},
        {"limit", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    CLEANUP(arguments_deinit)
    Arguments arguments = {.request.selection = {.without_idle = true, .one_event = true}};
    int status = EXIT_SUCCESS;
    for (int option;
         status == EXIT_SUCCESS && (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        status = take_option(&arguments, option, argv);
    if (status == EXIT_SUCCESS)
        status = take_words(&arguments, argc, argv) ?: share_out_work(&arguments, argv);
    for (Side side = BEFORE; side < SIDES; side++)
        drop_repeats(&arguments.request.runs[side]);
    if (!arguments.has_limit && !arguments.request.json)
        arguments.request.view.limit = DEFAULT_LIMIT;
    return status ?: diff_answer(&arguments.request);
}

const Verb diff_verb = {
    .name = "diff",
    .summary = "tell what changed between two times, builds or sets of runs",
    .help =
        "Usage: perfsnap diff [OPTION]... --before WHAT --after WHAT [SELECTION]\n"
        "       perfsnap diff [OPTION]... WHAT WHAT\n"
        "\n"
        "Lists the functions and call paths whose use of the CPU changed by more than noise.\n"
        "WHAT is one run: a file, a folder, or a span such as 02:00..03:00. Functions match by\n"
        "name. Rates are in cores, unless the work that was done is given.\n"
        "\n"
        "Options:\n"
        "  --before WHAT         a run of the old; repeat it for several\n"
        "  --after WHAT          a run of the new; repeat it for several\n"
        "  --per-run             every run did the same work: compare CPU seconds a run\n"
        "  --before-work N       the work done, such as requests: once, or once for each run\n"
        "  --after-work N        the same for the new\n"
        "  --fail-above PERCENT  exit with 3 if a real rise exceeds this share of the old total\n"
        "  --all                 list what is within noise too\n"
        "  --idle                include the idle loop\n"
        "  --html FILE           also write a page with a coloured flame graph\n"
        "  -n, --limit N         show N rows, or all for 0 (default: 15, and all in JSON)\n"
        "  --json                print JSON\n"
        "\n" SELECTION_HELP "\n"
        "Examples:\n"
        "  perfsnap diff --before 02:00..03:00 --after 03:00..04:00 --unit shop\n"
        "  perfsnap diff --per-run --fail-above 5 old.xml.gz new.xml.gz\n"
        "  perfsnap diff --html canary.html /srv/fleet/stable /srv/fleet/canary\n",
    .run = run,
};

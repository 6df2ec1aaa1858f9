/* perfsnap top: its options, and the start of a session. */
#include <limits.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/progress.h"
#include "cli/verbs/top/keys.h"
#include "cli/verbs/top/session.h"
#include "common/base/units.h"

#define DEFAULT_FREQUENCY "199" /* a few hundred samples of each busy CPU in a view */
#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define LEAST_DELAY_NS (100 * NS_PER_MS)

/* The always-on recording samples less often, so a view of the past is longer. */
#define SPAN_AFTER_LIVE_NS (10 * NS_PER_S)
#define SPAN_SINCE_NS NS_PER_MINUTE

enum { OPTION_BY = 0x100, OPTION_CUMULATIVE, OPTION_WAITING_FREQUENCY };

typedef struct Top {
    Session session;
    Grouping by;
    bool has_delay;
} Top;

static void top_deinit(Top *top)
{
    browser_deinit(&top->session.browser);
    live_deinit(&top->session.live);
    past_deinit(&top->session.past);
    target_deinit(&top->session.target);
}

static int take_grouping(Top *top, char **argv)
{
    static const Grouping groupings[] = {BY_SYMBOL,  BY_LINE,   BY_MODULE, BY_PROGRAM,
                                         BY_PROCESS, BY_THREAD, BY_USER,   BY_PARENT,
                                         BY_CGROUP,  BY_WAIT,   BY_HOST};
    bool is_known = grouping_parse(optarg, &top->by) == 0;
    for (size_t i = 0; is_known && i < ARRAY_LEN(groupings); i++)
        if (top->by == groupings[i] && (top->by != BY_HOST || !top->session.browser.is_live))
            return top->by == BY_WAIT
                       ? selection_take_option(&top->session.past.selection, OPTION_WAITING, argv)
                       : EXIT_SUCCESS;
    return verb_usage_error(argv[0], "--by takes symbol, line, module, program, process, thread, "
                                     "user, parent, cgroup or wait; with --since, also host");
}

static int take_live_option(Session *session, int option, char **argv)
{
    Error error = {0};
    if (option == OPTION_WAITING_FREQUENCY) {
        if (units_parse_number(optarg, 1, PROTOCOL_WAITING_MAX_HZ,
                               &session->live.sampling.waiting_frequency_hz, &error) < 0)
            return verb_usage_error(argv[0], "--waiting-frequency: %s", error.text);
        session->past.selection.kind = SAMPLE_WAITING;
        return EXIT_SUCCESS;
    }
    if (option == OPTION_UNTIL || option == OPTION_HISTORY)
        return verb_usage_error(argv[0], "--until and --history are for the past: add --since");
    if (option >= OPTION_SINCE)
        return selection_take_option(&session->past.selection, option, argv);
    return sampling_take_option(&session->live.sampling, &session->target, option, argv);
}

static int take_past_option(Session *session, int option, char **argv)
{
    if (option == 'e' || option == 'p')
        option = option == 'e' ? OPTION_EVENT : OPTION_PID;
    if (option != ':' && option != '?' && option < OPTION_SINCE)
        return verb_usage_error(argv[0], "-F, -c, -g, -C and -a set up a live recording, and do "
                                         "not go with --since");
    return selection_take_option(&session->past.selection, option, argv);
}

static int take_option(Top *top, int option, char **argv)
{
    Session *session = &top->session;
    Error error = {.text = "give 100ms or more"};
    switch (option) {
    case 'd':
        top->has_delay = true;
        if (units_parse_span(optarg, &session->delay_ns, &error) < 0 ||
            session->delay_ns < LEAST_DELAY_NS)
            return verb_usage_error(argv[0], "-d: %s", error.text);
        return EXIT_SUCCESS;
    case 'n':
        if (units_parse_number(optarg, 1, INT_MAX, &session->views, &error) < 0)
            return verb_usage_error(argv[0], "-n: %s", error.text);
        return EXIT_SUCCESS;
    case OPTION_BY:
        return take_grouping(top, argv);
    case OPTION_CUMULATIVE:
        session->browser.cumulative = true;
        return EXIT_SUCCESS;
    default:
        return session->browser.is_live ? take_live_option(session, option, argv)
                                        : take_past_option(session, option, argv);
    }
}

// clang-format off
#define VIEW_OPTIONS                                                                               \
    {"delay", required_argument, NULL, 'd'},                                                       \
    {"iterations", required_argument, NULL, 'n'},                                                  \
    {"by", required_argument, NULL, OPTION_BY},                                                    \
    {"cumulative", no_argument, NULL, OPTION_CUMULATIVE}
// clang-format on

#define LETTERS ":d:n:" SAMPLING_LETTERS

static const struct option past_options[] = {VIEW_OPTIONS, SELECTION_OPTIONS, {0}};

/* Here --event and --pid say what to record. */
static const struct option live_options[] = {
    VIEW_OPTIONS,
    SAMPLING_OPTIONS,
    {"waiting-frequency", required_argument, NULL, OPTION_WAITING_FREQUENCY},
    {"waiting", no_argument, NULL, OPTION_WAITING},
    {"wait", required_argument, NULL, OPTION_WAIT},
    {"idle", no_argument, NULL, OPTION_IDLE},
    {"native", no_argument, NULL, OPTION_NATIVE},
    {"comm", required_argument, NULL, OPTION_COMM},
    {"cgroup", required_argument, NULL, OPTION_CGROUP},
    {"unit", required_argument, NULL, OPTION_UNIT},
    {"uid", required_argument, NULL, OPTION_UID},
    {"tid", required_argument, NULL, OPTION_TID},
    {"thread", required_argument, NULL, OPTION_THREAD},
    {"focus", required_argument, NULL, OPTION_FOCUS},
    {"ignore", required_argument, NULL, OPTION_IGNORE},
    {"module", required_argument, NULL, OPTION_MODULE},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"history", required_argument, NULL, OPTION_HISTORY},
    {0},
};

static bool has_since(int argc, char **argv)
{
    for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++)
        if (text_equal(argv[i], "--since") || text_after(argv[i], "--since="))
            return true;
    return false;
}

static int settle_past(Top *top, int argc, char **argv)
{
    Session *session = &top->session;
    Selection *selection = &session->past.selection;
    if (selection->since_ns == 0)
        return verb_usage_error(argv[0], "the option before --since lacks its value");
    if (top->has_delay && session->delay_ns % NS_PER_S != 0)
        return verb_usage_error(argv[0], "-d: the past is kept in whole seconds");
    if (session->delay_ns > UINT64_MAX - selection->since_ns)
        return verb_usage_error(argv[0], "-d: the view would end too far in the future");
    uint64_t end_ns = selection->since_ns + (top->has_delay ? session->delay_ns : SPAN_SINCE_NS);
    if (selection->until_ns > 0)
        end_ns = top->has_delay ? MIN(end_ns, selection->until_ns) : selection->until_ns;
    session->browser.span = (Span){selection->since_ns, end_ns};
    session->delay_ns = DEFAULT_DELAY_NS;
    TRY_STATUS(selection_take_paths(selection, argc, argv));
    if (!selection_can_be_read_again(selection))
        return verb_usage_error(argv[0], "top reads its files again and again, so not from a pipe");
    return EXIT_SUCCESS;
}

static int take_arguments(Top *top, int argc, char **argv)
{
    Session *session = &top->session;
    bool is_live = session->browser.is_live = !has_since(argc, argv);
    const struct option *options = is_live ? live_options : past_options;
    for (int option; (option = getopt_long(argc, argv, LETTERS, options, NULL)) != -1;)
        TRY_STATUS(take_option(top, option, argv));

    Sampling *sampling = &session->live.sampling;
    if (!sampling->has_frequency && !sampling->has_period)
        words_append(&sampling->words, "frequency=" DEFAULT_FREQUENCY);
    words_append(&sampling->words, "bytes=none");
    if (!is_live)
        return settle_past(top, argc, argv);
    if (optind < argc)
        return verb_usage_error(argv[0],
                                "top is live, and cannot read %s; add --since for snapshots, or "
                                "-p for a process",
                                argv[optind]);
    session->browser.span.end_ns = SPAN_AFTER_LIVE_NS;
    session->past.pid = (uint32_t)session->target.pid;
    return EXIT_SUCCESS;
}

/* The first view is the first that has data, if any between --since and --until has. */
static int find_first_view(Session *session, Error *error)
{
    Browser *browser = &session->browser;
    Span asked = browser->span;
    TRY(past_list(&session->past, error));
    uint64_t until_ns = session->past.selection.until_ns ?: UINT64_MAX;
    if (browser_skip_gap(browser, &session->past.recorded) && browser->span.start_ns >= until_ns)
        browser->span = asked;
    return 0;
}

/* Returns an exit status, or a negative errno. */
static int watch(Top *top, Error *error)
{
    Session *session = &top->session;
    Tab tab = session->past.selection.kind == SAMPLE_WAITING ? TAB_WAITING : TAB_CPU;
    TRY(browser_init(&session->browser, tab, top->by));
    if (session->browser.is_live) {
        TRY(target_prepare(&session->target, error));
        TRY(live_start(&session->live, &session->target, tab, error));
    } else {
        TRY(find_first_view(session, error));
    }

    /* With -n, the views are printed, as they would vanish with the screen. */
    int r = session->views == 0 ? session_browse(session, error) : -ENOTTY;
    return r == -ENOTTY ? session_print(session, error) : r;
}

static int run(int argc, char **argv)
{
    ReadProgress progress = read_progress_start();
    CLEANUP(top_deinit)
    Top top = {.session = {
                   .live = LIVE_EMPTY,
                   .past = {.selection = {.without_idle = true, .without_runtime = true},
                            .observer = &progress.observer,
                            .signal_fd = -1},
                   .target = TARGET_EMPTY,
                   .delay_ns = DEFAULT_DELAY_NS,
               }};
    TRY_STATUS(take_arguments(&top, argc, argv));
    Error error = {0};
    int r = watch(&top, &error);
    return r < 0 ? verb_exit_status(r, &error) : r;
}

// clang-format off
const Verb top_verb = {
    .name = "top",
    .summary = "browse what uses the CPU, or what waits, now or in the past",
    .help =
        "Usage: perfsnap top [OPTION]...\n"
        "       perfsnap top --since TIME [OPTION]... [SELECTION]\n\n"
        "Shows the busiest functions, and lets you go from cgroups down to lines, and\n"
        "back in time. Live, it has a recording of its own, so the scheduled snapshots\n"
        "go on undisturbed. The past is what report reads, and has the same figures.\n"
        "With -n, or in a pipe, it prints one view after another.\n\n"
        "Options:\n"
        "  -d, --delay SPAN                the time in one view (default: 2s; with\n"
        "                                  --since, up to --until, or else 1min)\n"
        "  -n, --iterations N              print this many views, and exit\n"
        "  --by symbol|line|module|program|process|thread|user|parent|cgroup|host|wait\n"
        "                                  what a row is (default: symbol)\n"
        "  --cumulative                    sort by the share with callees\n\n"
        "Live only:\n"
        SAMPLING_HELP(DEFAULT_FREQUENCY)
        "  --waiting-frequency HZ          --waiting, so many looks a second (default: 19)\n\n"
        SELECTION_HELP
        "  Files, --history, --until, --host and --label need --since.\n\n"
        "Keys:\n" KEYS_HELP "\n"
        "Examples:\n"
        "  perfsnap top\n"
        "  perfsnap top -p 812 --by line\n"
        "  perfsnap top --waiting -p 812\n"
        "  perfsnap top -n 1 -d 10s --by cgroup\n"
        "  perfsnap top --since 03:12 -d 10s --by cgroup\n",
    .run = run,
};
// clang-format on

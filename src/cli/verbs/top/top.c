/* perfsnap top: a recording of its own, taken a window at a time. */
#include <limits.h>
#include <stdio.h>

#include "cli/options/sampling.h"
#include "cli/options/verb.h"
#include "cli/verbs/top/screen.h"
#include "common/base/clock.h"
#include "common/base/units.h"

#define DEFAULT_FREQUENCY "199" /* a few hundred samples of each busy CPU in a view */
#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define LEAST_DELAY_NS (100 * NS_PER_MS)

enum { OPTION_BY = 0x100, OPTION_CUMULATIVE, PRINTED_ROWS = 20 };

typedef struct Top {
    Sampling sampling;
    Target target;
    uint64_t delay_ns;
    uint64_t views_left;
    Client client;
    int id;
    TopView view;
    TopScreen screen;
} Top;

static void top_deinit(Top *top)
{
    top_screen_close(&top->screen);
    top_view_deinit(&top->view);
    client_deinit(&top->client);
    target_deinit(&top->target);
    sampling_deinit(&top->sampling);
}

static int take_option(Top *top, int option, char **argv)
{
    Error error = {.text = "give 100ms or more"};
    switch (option) {
    case 'd':
        if (units_parse_span(optarg, &top->delay_ns, &error) < 0 || top->delay_ns < LEAST_DELAY_NS)
            return verb_usage_error(argv[0], "-d: %s", error.text);
        return EXIT_SUCCESS;
    case 'n':
        if (units_parse_number(optarg, 1, INT_MAX, &top->views_left, &error) < 0)
            return verb_usage_error(argv[0], "-n: %s", error.text);
        return EXIT_SUCCESS;
    case OPTION_BY:
        if (grouping_parse(optarg, &top->view.by) < 0 || top->view.by > BY_CGROUP)
            return verb_usage_error(argv[0],
                                    "--by takes symbol, line, module, process, thread or cgroup");
        return EXIT_SUCCESS;
    case OPTION_CUMULATIVE:
        top->view.cumulative = true;
        return EXIT_SUCCESS;
    default:
        return sampling_take_option(&top->sampling, &top->target, option, argv);
    }
}

static int parse_arguments(Top *top, int argc, char **argv)
{
    static const struct option options[] = {
        SAMPLING_OPTIONS,
        {"delay", required_argument, NULL, 'd'},
        {"iterations", required_argument, NULL, 'n'},
        {"by", required_argument, NULL, OPTION_BY},
        {"cumulative", no_argument, NULL, OPTION_CUMULATIVE},
        {0},
    };
    for (int option;
         (option = getopt_long(argc, argv, ":d:n:" SAMPLING_LETTERS, options, NULL)) != -1;) {
        int status = take_option(top, option, argv);
        if (status != EXIT_SUCCESS)
            return status;
    }
    if (optind < argc)
        return verb_usage_error(argv[0], "top takes no argument; -p names a process");
    if (!top->sampling.has_frequency && !top->sampling.has_period)
        words_append(&top->sampling.words, "frequency=" DEFAULT_FREQUENCY);
    words_append(&top->sampling.words, "bytes=none");
    return EXIT_SUCCESS;
}

static int print_view(const TopView *view)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    Terminal terminal = terminal_of(STDOUT_FILENO);
    TRY(top_view_render(view, &terminal, PRINTED_ROWS, &text));
    buffer_append_byte(&text, '\n');
    TRY(terminal_print(&text));
    return SYS(fflush(stdout));
}

static int take_window(Top *top, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(sampling_ask(&top->client, "take", top->id, false, &reply, error));
    if (top->screen.frozen)
        return 0;
    TRY(top_view_read(&top->view, reply.fd, error));
    top->views_left--;
    return top->screen.curses ? 0 : print_view(&top->view);
}

static int watch(Top *top, Error *error)
{
    TRY(target_prepare(&top->target, error));
    top->id = TRY(sampling_begin(&top->sampling, &top->target, &top->client, error));
    TRY(target_start(&top->target, error));

    /* With -n, the views are printed, as they would vanish with the screen. */
    top->target.keyboard = top->views_left == UINT64_MAX && top_screen_open(&top->screen);
    for (uint64_t due_ns = monotonic_ns() + top->delay_ns; top->views_left > 0;) {
        if (top->screen.curses)
            TRY(top_screen_update(&top->screen, &top->view));
        if (top->screen.quit || TRY(target_wait(&top->target, top->client.fd, due_ns, error)))
            break;
        if (monotonic_ns() < due_ns)
            continue;
        due_ns = monotonic_ns() + top->delay_ns;
        TRY(take_window(top, error));
    }
    return 0;
}

static int run(int argc, char **argv)
{
    CLEANUP(top_deinit)
    Top top = {
        .target = TARGET_EMPTY,
        .client = CLIENT_CLOSED,
        .delay_ns = DEFAULT_DELAY_NS,
        .views_left = UINT64_MAX,
    };
    int status = parse_arguments(&top, argc, argv);
    if (status != EXIT_SUCCESS)
        return status;

    Error error = {0};
    int r = watch(&top, &error);
    top_screen_close(&top.screen);
    return verb_exit_status(r, &error);
}

// clang-format off
const Verb top_verb = {
    .name = "top",
    .summary = "watch what uses the CPU now",
    .help =
        "Usage: perfsnap top [OPTION]...\n\n"
        "Shows the busiest functions, live. It has a recording of its own, so the scheduled\n"
        "snapshots go on undisturbed. With -n, or in a pipe, it prints one view after another.\n\n"
        "Options:\n"
        "  -d, --delay SPAN                the time in one view (default: 2s)\n"
        "  -n, --iterations N              print this many views, and exit\n"
        "  --by symbol|line|module|process|thread|cgroup  what a row is (default: symbol)\n"
        "  --cumulative                    sort by the share with callees\n"
        SAMPLING_HELP(DEFAULT_FREQUENCY) "\n"
        "Keys:\n"
        "  s l m p t g  by symbol, line, module, process, thread or cgroup\n"
        "  c            sort by the own or the cumulative share\n"
        "  e            the next event\n"
        "  space        freeze the view, or go on\n"
        "  q            quit\n\n"
        "Examples:\n"
        "  perfsnap top\n"
        "  perfsnap top -p 812 --by line\n"
        "  perfsnap top -n 1 -d 10s --by cgroup\n",
    .run = run,
};
// clang-format on

/* perfsnap top: a recording of its own, taken a window at a time. */
#include <curses.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "cli/options/sampling.h"
#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/ranking.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/protocol/protocol.h"
#include "export/xml/reader.h"
#include "query/selection/filter.h"

#define DEFAULT_FREQUENCY "199" /* a few hundred samples of each busy CPU in a view */
#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define LEAST_DELAY_NS (100 * NS_PER_MS)

enum { DEFAULT_WAITING_HZ = 19 }; /* each look visits every thread of the machine */
enum { OPTION_BY = 0x100, OPTION_CUMULATIVE, OPTION_WAITING_FREQUENCY, PRINTED_ROWS = 20 };
enum { TITLES_LINE = 2, LINES_BESIDE_ROWS = 4 };

/* The latest window of the recording, and how to rank it. */
typedef struct TopView {
    Selection selection; /* only its kinds, so it owns nothing */
    Grouping by;
    bool cumulative;
    size_t event; /* modulo the number of the recording's events */
    Profile profile;
    uint64_t samples, lost, idle;
    bool is_estimated;
} TopView;

typedef struct TopScreen {
    SCREEN *curses; /* NULL if views are printed instead */
    bool frozen;    /* the view is to keep its window */
    bool quit;
} TopScreen;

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

/* Replaces the window with the XML in `xml_fd`, less what is not selected. */
static int view_read(TopView *view, int xml_fd, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(xml_read(xml_fd, &profile, error));
    FilterCounts counts = {0};
    TRY(filter_apply(&view->selection, &profile, &counts));

    view->idle = counts.idle;
    view->samples = view->lost = 0;
    VEC_FOREACH (cpu, &profile.cpus) {
        view->samples += cpu->samples;
        view->lost += cpu->lost;
    }
    view->is_estimated = profile.losses.count > 0;
    profile_deinit(&view->profile);
    view->profile = TAKE(profile);
    return 0;
}

static void append_title(const TopView *view, const char *event, Buffer *out)
{
    const Profile *profile = &view->profile;
    char time[16] = "";
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)(profile->end_ns / NS_PER_S)}, &parts))
        strftime(time, sizeof(time), "%T", &parts);
    buffer_printf(out, "%s  ", time);
    text_append_clean(out, event, strlen(event));
    bool is_waiting = view->selection.kind == SAMPLE_WAITING;
    buffer_printf(out, " by %s, %s CPU in the last %.1f s: %" PRIu64 " samples, %" PRIu64 " lost",
                  grouping_name(view->by), is_waiting ? "off" : "on",
                  (double)(profile->end_ns - profile->start_ns) / (double)NS_PER_S, view->samples,
                  view->lost);
    if (is_waiting && view->idle > 0)
        buffer_printf(out, "; %" PRIu64 " idle left out", view->idle);
    buffer_append_text(out, view->is_estimated ? "; rates estimated\n\n" : "\n\n");
}

/* Appends a line of heading, an empty line, the columns' titles, and up to `rows` rows. */
static int view_render(const TopView *view, const Terminal *terminal, size_t rows, Buffer *out)
{
    const Profile *profile = &view->profile;
    if (profile->events.count == 0) {
        buffer_append_text(out, "Waiting for the first samples...\n");
        return buffer_status(out);
    }
    const char *event =
        profile_text(profile, profile->events.items[view->event % profile->events.count].name);
    append_title(view, event, out);

    CLEANUP(ranking_freep) Ranking *ranking = NULL;
    CLEANUP(table_deinit) Table table = {0};
    TRY(ranking_new(view->by, event, &ranking));
    TRY(ranking_add(ranking, profile));
    RankingView ranking_view = {
        .limit = rows,
        .cumulative = view->cumulative,
        .duration_ns = profile->end_ns - profile->start_ns,
    };
    TRY(ranking_to_table(ranking, &ranking_view, &table));
    return table_render(&table, terminal, out);
}

static const struct {
    char key;
    Grouping by;
} groupings[] = {
    {'s', BY_SYMBOL},  {'l', BY_LINE},   {'m', BY_MODULE},
    {'p', BY_PROCESS}, {'t', BY_THREAD}, {'g', BY_CGROUP},
};

/* Takes over the terminal. False where there is none that can be drawn on. */
static bool screen_open(TopScreen *screen)
{
    const char *kind = getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind || text_equal(kind, "dumb"))
        return false;
    screen->curses = newterm(NULL, stdout, stdin);
    if (!screen->curses)
        return false;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    return true;
}

/* Gives the terminal back. */
static void screen_close(TopScreen *screen)
{
    if (!screen->curses)
        return;
    endwin();
    delscreen(TAKE(screen->curses));
}

static void take_key(TopScreen *screen, TopView *view, int key)
{
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        if (key == groupings[i].key)
            view->by = groupings[i].by;
    if (key == 'w' && view->selection.kind == SAMPLE_WAITING)
        view->by = BY_WAIT;
    else if (key == 'c')
        view->cumulative = !view->cumulative;
    else if (key == 'e')
        view->event++;
    else if (key == ' ')
        screen->frozen = !screen->frozen;
    else if (key == 'q')
        screen->quit = true;
}

static void draw_line(int line, const char *text, attr_t look)
{
    mvaddstr(line, 0, text);
    mvchgat(line, 0, -1, look, 0, NULL);

    /* What did not fit has run on into the lines below. */
    if (move(line + 1, 0) == OK)
        clrtobot();
}

/* Acts on the keys that have been pressed, without waiting, and draws the view. */
static int screen_update(TopScreen *screen, TopView *view)
{
    for (int key; (key = getch()) != ERR;)
        take_key(screen, view, key);

    Terminal terminal = {.width = (size_t)COLS, .unicode = terminal_of(STDOUT_FILENO).unicode};
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(view_render(view, &terminal, (size_t)MAX(LINES - LINES_BESIDE_ROWS, 1), &text));

    erase();
    char *rest = text.data;
    for (int line = 0; rest && line < LINES - 1; line++)
        draw_line(line, strsep(&rest, "\n"), line == TITLES_LINE ? A_REVERSE : A_NORMAL);
    const char *keys =
        view->selection.kind == SAMPLE_WAITING
            ? "[s]ymbol [l]ine [m]odule [p]rocess [t]hread c[g]roup [w]ait [c]umulative [q]uit"
            : "[s]ymbol [l]ine [m]odule [p]rocess [t]hread c[g]roup [c]umulative [e]vent [q]uit";
    draw_line(LINES - 1, screen->frozen ? "Frozen; space goes on" : keys, A_BOLD);
    refresh();
    return 0;
}

static void top_deinit(Top *top)
{
    screen_close(&top->screen);
    profile_deinit(&top->view.profile);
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
        if (grouping_parse(optarg, &top->view.by) < 0 || top->view.by == BY_CPU ||
            top->view.by == BY_HOST)
            return verb_usage_error(argv[0],
                                    "--by takes symbol, line, module, program, process, thread, "
                                    "user, parent, cgroup or wait");
        if (top->view.by == BY_WAIT)
            top->view.selection.kind = SAMPLE_WAITING;
        return EXIT_SUCCESS;
    case OPTION_WAITING_FREQUENCY:
        if (units_parse_number(optarg, 1, PROTOCOL_WAITING_MAX_HZ,
                               &top->sampling.waiting_frequency_hz, &error) < 0)
            return verb_usage_error(argv[0], "--waiting-frequency: %s", error.text);
        top->view.selection.kind = SAMPLE_WAITING;
        return EXIT_SUCCESS;
    case OPTION_WAITING:
    case OPTION_WAIT:
    case OPTION_IDLE:
    case OPTION_NATIVE:
        return selection_take_option(&top->view.selection, option, argv);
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
        {"waiting", no_argument, NULL, OPTION_WAITING},
        {"wait", required_argument, NULL, OPTION_WAIT},
        {"waiting-frequency", required_argument, NULL, OPTION_WAITING_FREQUENCY},
        {"idle", no_argument, NULL, OPTION_IDLE},
        {"native", no_argument, NULL, OPTION_NATIVE},
        {0},
    };
    for (int option;
         (option = getopt_long(argc, argv, ":d:n:" SAMPLING_LETTERS, options, NULL)) != -1;)
        TRY_STATUS(take_option(top, option, argv));
    if (optind < argc)
        return verb_usage_error(argv[0], "top takes no argument; -p names a process");
    if (!top->sampling.has_frequency && !top->sampling.has_period)
        words_append(&top->sampling.words, "frequency=" DEFAULT_FREQUENCY);
    if (top->view.selection.kind == SAMPLE_WAITING && top->sampling.waiting_frequency_hz == 0)
        top->sampling.waiting_frequency_hz = DEFAULT_WAITING_HZ;
    words_append(&top->sampling.words, "bytes=none");
    return EXIT_SUCCESS;
}

static int print_view(const TopView *view)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    Terminal terminal = terminal_of(STDOUT_FILENO);
    TRY(view_render(view, &terminal, PRINTED_ROWS, &text));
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
    TRY(view_read(&top->view, reply.fd, error));
    top->views_left--;
    return top->screen.curses ? 0 : print_view(&top->view);
}

static int watch(Top *top, Error *error)
{
    TRY(target_prepare(&top->target, error));
    top->id = TRY(sampling_begin(&top->sampling, &top->target, &top->client, error));
    TRY(target_start(&top->target, error));

    /* With -n, the views are printed, as they would vanish with the screen. */
    top->target.keyboard = top->views_left == UINT64_MAX && screen_open(&top->screen);
    for (uint64_t due_ns = monotonic_ns() + top->delay_ns; top->views_left > 0;) {
        if (top->screen.curses)
            TRY(screen_update(&top->screen, &top->view));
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
        .view.selection = {.without_idle = true, .without_runtime = true},
    };
    TRY_STATUS(parse_arguments(&top, argc, argv));

    Error error = {0};
    int r = watch(&top, &error);
    screen_close(&top.screen);
    return verb_exit_status(r, &error);
}

// clang-format off
const Verb top_verb = {
    .name = "top",
    .summary = "watch what uses the CPU, or what waits, now",
    .help =
        "Usage: perfsnap top [OPTION]...\n\n"
        "Shows the busiest functions, live. It has a recording of its own, so the scheduled\n"
        "snapshots go on undisturbed. With -n, or in a pipe, it prints one view after another.\n\n"
        "Options:\n"
        "  -d, --delay SPAN                the time in one view (default: 2s)\n"
        "  -n, --iterations N              print this many views, and exit\n"
        "  --by symbol|line|module|program|process|thread|user|parent|cgroup|wait\n"
        "                                  what a row is (default: symbol)\n"
        "  --cumulative                    sort by the share with callees\n"
        "  --waiting                       time off a CPU, in place of time on one\n"
        "  --wait KIND                     the same, of one kind, as in report\n"
        "  --waiting-frequency HZ          the same, so many looks a second (default: 19)\n"
        "  --idle                          include the idle loop, or idle waits\n"
        "  --native                        show an interpreter's or VM's own functions too\n"
        SAMPLING_HELP(DEFAULT_FREQUENCY) "\n"
        "Keys:\n"
        "  s l m p t g  by symbol, line, module, process, thread or cgroup\n"
        "  w            with --waiting, by the kind of wait and what it is on\n"
        "  c            sort by the own or the cumulative share\n"
        "  e            the next event\n"
        "  space        freeze the view, or go on\n"
        "  q            quit\n\n"
        "Examples:\n"
        "  perfsnap top\n"
        "  perfsnap top -p 812 --by line\n"
        "  perfsnap top --waiting -p 812\n"
        "  perfsnap top -n 1 -d 10s --by cgroup\n",
    .run = run,
};
// clang-format on

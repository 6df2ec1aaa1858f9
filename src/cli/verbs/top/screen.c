#include "cli/verbs/top/screen.h"

#include <curses.h>

#include "common/base/text.h"

enum { TITLES_LINE = 2, LINES_BESIDE_ROWS = 4 };

static const struct {
    char key;
    Grouping by;
} groupings[] = {
    {'s', BY_SYMBOL},  {'l', BY_LINE},   {'m', BY_MODULE},
    {'p', BY_PROCESS}, {'t', BY_THREAD}, {'g', BY_CGROUP},
};

bool top_screen_open(TopScreen *screen)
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

void top_screen_close(TopScreen *screen)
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
    if (key == 'c')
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

int top_screen_update(TopScreen *screen, TopView *view)
{
    for (int key; (key = getch()) != ERR;)
        take_key(screen, view, key);

    Terminal terminal = {.width = (size_t)COLS, .unicode = terminal_of(STDOUT_FILENO).unicode};
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(top_view_render(view, &terminal, (size_t)MAX(LINES - LINES_BESIDE_ROWS, 1), &text));

    erase();
    char *rest = text.data;
    for (int line = 0; rest && line < LINES - 1; line++)
        draw_line(line, strsep(&rest, "\n"), line == TITLES_LINE ? A_REVERSE : A_NORMAL);
    draw_line(
        LINES - 1,
        screen->frozen
            ? "Frozen; space goes on"
            : "[s]ymbol [l]ine [m]odule [p]rocess [t]hread c[g]roup [c]umulative [e]vent [q]uit",
        A_BOLD);
    refresh();
    return 0;
}

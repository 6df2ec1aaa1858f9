#include "cli/verbs/top/screen.h"

#include <curses.h>

#include "common/base/text.h"

enum { ESCAPE_DELAY_MS = 50 }; /* how long Esc waits for the rest of a function key */

/* The parameters of the escape sequences that terminal_append() writes. */
enum { SGR_BOLD = 1, SGR_DIM = 2, SGR_FIRST_COLOUR = 30 };

Screen *screen_open(void)
{
    const char *kind = getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !kind || text_equal(kind, "dumb"))
        return NULL;
    Screen *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return NULL;
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    if (terminal_of(STDOUT_FILENO).colour && start_color() == OK && use_default_colors() == OK)
        for (short colour = COLOR_RED; colour <= COLOR_YELLOW; colour++)
            init_pair(colour, colour, -1);
    return screen;
}

void screen_step_aside(void)
{
    if (!isendwin())
        endwin();
}

void screen_close(Screen *screen)
{
    screen_step_aside();
    delscreen(screen);
}

int screen_take_key(void)
{
    int key = getch();
    return key == ERR ? NO_KEY : key;
}

View screen_new_view(void)
{
    View view = {terminal_of(STDOUT_FILENO), .height = (size_t)MAX(LINES, 1)};
    view.terminal.width = (size_t)MAX(COLS, 1);
    return view;
}

static attr_t look_of(long parameter)
{
    if (parameter >= SGR_FIRST_COLOUR)
        return COLOR_PAIR(parameter - SGR_FIRST_COLOUR);
    return parameter == SGR_BOLD ? A_BOLD : parameter == SGR_DIM ? A_DIM : A_NORMAL;
}

/* Returns the start of the next line. All else in the text is clean, so an escape is a style. */
static const char *draw_line(int line, const char *text)
{
    move(line, 0);
    while (*text && *text != '\n') {
        size_t size = strcspn(text, "\033\n");
        addnstr(text, (int)size);
        text += size;
        if (*text == '\033') {
            char *end;
            attrset(look_of(strtol(text + strlen("\033["), &end, 10)));
            text = end + strlen("m");
        }
    }

    /* What did not fit has run on into the lines below. */
    if (move(line + 1, 0) == OK)
        clrtobot();
    return text + (*text == '\n');
}

void screen_draw_footer(const char *text)
{
    View view = screen_new_view();
    CLEANUP(buffer_deinit) Buffer fitted = {0};
    terminal_append_fitted(&view.terminal, text, view.terminal.width - 1, &fitted);
    move(LINES - 1, 0);
    clrtoeol();
    attrset(A_BOLD);
    addstr(buffer_text(&fitted));
    attrset(A_NORMAL);
    refresh();
}

void screen_draw(const View *view)
{
    erase();
    const char *rest = buffer_text(&view->body);
    for (int line = 0; *rest && line < LINES - 1; line++) {
        rest = draw_line(line, rest);
        if ((size_t)line == view->titles_line)
            mvchgat(line, 0, -1, A_BOLD | A_UNDERLINE, 0, NULL);
        if ((size_t)line == view->cursor_line)
            mvchgat(line, 0, -1, A_REVERSE, 0, NULL);
    }
    screen_draw_footer(buffer_text(&view->footer));
    curs_set(view->is_typing);
}

#include "cli/verbs/top/keys.h"

#include <curses.h>
#include <limits.h>

#include "query/selection/span-text.h"
#include "query/selection/time-parse.h"

enum { ESCAPE = 0x1b, DELETE = 0x7f, CONTROL_U = 0x15 };

#define TIME_KEYS "[]<>+=-"

/* One key, and all that it may change. */
typedef struct Press {
    Keyboard *keyboard;
    Browser *browser;
    const KeyContext *context;
    int key;
} Press;

#define SAY(press, ...) error_format(&(press)->keyboard->message, 0, __VA_ARGS__)

/* Terminals differ in what they send for these. */
static int usual_key(int key)
{
    if (key == '\r' || key == '\n')
        return KEY_ENTER;
    return key == DELETE || key == '\b' ? KEY_BACKSPACE : key;
}

bool key_moves_in_time(const Keyboard *keyboard, int key)
{
    return keyboard->mode == MODE_ROWS && key > 0 && key < DELETE && strchr(TIME_KEYS, key);
}

/* How many lines a key moves by, or 0. */
static ptrdiff_t distance_of(const Press *press)
{
    ptrdiff_t screenful = (ptrdiff_t)MAX(press->context->height, 1);
    bool takes_letters = press->keyboard->mode != MODE_FILTER;
    switch (press->key) {
    case 'k':
    case 'j':
        return !takes_letters ? 0 : press->key == 'k' ? -1 : 1;
    case KEY_UP:
        return -1;
    case KEY_DOWN:
        return 1;
    case KEY_PPAGE:
        return -screenful;
    case KEY_NPAGE:
        return screenful;
    case KEY_HOME:
        return -INT_MAX;
    case KEY_END:
        return INT_MAX;
    default:
        return 0;
    }
}

/* Typing */

static void edit(char text[FILTER_MAX_BYTES], int key)
{
    size_t size = strlen(text);
    if (key == KEY_BACKSPACE) {
        while (size > 0 && (text[--size] & 0xc0) == 0x80) /* within a character of UTF-8 */
            continue;
    } else if (key == CONTROL_U || key == ESCAPE) {
        size = 0;
    } else if (key >= ' ' && key <= UCHAR_MAX && size + 1 < FILTER_MAX_BYTES) {
        text[size++] = (char)key;
    }
    text[size] = '\0';
}

/* A time of day alone is on the day that is shown. */
static void go_to_typed_time(const Press *press)
{
    const char *typed = press->keyboard->time;
    Browser *browser = press->browser;
    char text[sizeof(TimeText) + FILTER_MAX_BYTES];
    TimeText shown = time_text(browser->span.start_ns);
    bool is_of_day =
        !browser->is_live && strchr(typed, ':') && !typed[strspn(typed, "0123456789:")];
    snprintf(text, sizeof(text), "%.*s%s", is_of_day ? (int)strcspn(shown.text, " ") + 1 : 0,
             shown.text, typed);
    uint64_t start_ns;
    if (time_parse(text, press->context->now_ns, &start_ns, &press->keyboard->message) >= 0)
        browser_go_to(browser, start_ns);
}

static void take_typed(const Press *press)
{
    Keyboard *keyboard = press->keyboard;
    bool of_time = keyboard->mode == MODE_TIME;
    edit(of_time ? keyboard->time : browser_page(press->browser)->filter, press->key);
    if (press->key == KEY_ENTER || press->key == ESCAPE)
        keyboard->mode = MODE_ROWS;
    if (press->key == KEY_ENTER && of_time && *keyboard->time)
        go_to_typed_time(press);
}

/* At the rows */

static void move_in_time(const Press *press)
{
    Browser *browser = press->browser;
    const KeyContext *context = press->context;
    if (press->key == '[' || press->key == '<') {
        if (!browser_step_back(browser, context->recorded))
            SAY(press, "Nothing earlier is recorded");
    } else if (browser->is_live) {
        SAY(press, "This is live; [ steps into the past");
    } else if (press->key == ']' || press->key == '>') {
        if (!browser_step_forward(browser, context->recorded))
            SAY(press, "Nothing later is recorded%s", context->can_go_live ? "; L goes live" : "");
    } else {
        browser_resize_span(browser, context->recorded, press->key != '-');
    }
}

static int open_row(const Press *press)
{
    Page *page = browser_page(press->browser);
    const RowList *rows = press->context->rows;
    const RowItem *item = rows->count > 0 ? &rows->items[page->cursor].item : NULL;
    page_move_cursor(page, rows, 0); /* to find the row again on the way back */
    if (press->key == KEY_ENTER || press->key == KEY_RIGHT)
        return item ? browser_open(press->browser, item) : 0;

    if (!item && browser_aspect(press->browser) != ASPECT_SAMPLES)
        item = &page->item;
    if (!item || item->by != BY_SYMBOL) {
        SAY(press, "Choose a function first; s lists them");
        return 0;
    }
    Aspect aspect = press->key == 'r'   ? ASPECT_CALLERS
                    : press->key == 'd' ? ASPECT_CALLEES
                                        : ASPECT_LINES;
    return browser_open_function(press->browser, item, aspect);
}

static void choose_rows(Browser *browser, int key)
{
    static const struct {
        char key;
        Grouping by;
    } groupings[] = {
        {'s', BY_SYMBOL}, {'l', BY_LINE},    {'m', BY_MODULE}, {'p', BY_PROCESS}, {'t', BY_THREAD},
        {'g', BY_CGROUP}, {'o', BY_PROGRAM}, {'u', BY_USER},   {'w', BY_WAIT},
    };
    for (size_t i = 0; i < ARRAY_LEN(groupings); i++)
        if (key == groupings[i].key)
            browser_choose_grouping(browser, groupings[i].by);
    if (key >= '1' && key < '1' + TAB_COUNT)
        browser_choose_tab(browser, (Tab)(key - '1'));
    if (key == '\t' || key == KEY_BTAB)
        browser_choose_tab(
            browser, (browser_page(browser)->tab + (key == '\t' ? 1 : TAB_COUNT - 1)) % TAB_COUNT);
    browser->cumulative ^= key == 'c';
    browser->by_memory ^= key == 'M';
    browser->event += key == 'e';
    browser->is_stale |= key == 'c' || key == 'M' || key == 'e';
}

static int take_command(const Press *press)
{
    Keyboard *keyboard = press->keyboard;
    Browser *browser = press->browser;
    switch (press->key) {
    case KEY_ENTER:
    case KEY_RIGHT:
    case 'r':
    case 'd':
    case 'a':
        return open_row(press);
    case ESCAPE:
    case KEY_LEFT:
    case KEY_BACKSPACE:
        browser_go_back(browser);
        break;
    case '/':
        keyboard->mode = MODE_FILTER;
        break;
    case 'T':
        *keyboard = (Keyboard){.mode = MODE_TIME};
        break;
    case '?':
    case KEY_F(1):
        *keyboard = (Keyboard){.mode = MODE_HELP};
        break;
    case 'L':
        if (press->context->can_go_live)
            browser_go_live(browser);
        else
            SAY(press, "Files have no present; perfsnap top without them is live");
        break;
    case ' ':
        browser->frozen = browser->is_live && !browser->frozen;
        break;
    case 'q':
        keyboard->quit = true;
        break;
    default:
        choose_rows(browser, press->key);
    }
    return 0;
}

int key_take(Keyboard *keyboard, Browser *browser, const KeyContext *context, int key)
{
    if (key == KEY_RESIZE)
        return 0;
    Press press = {keyboard, browser, context, usual_key(key)};
    ptrdiff_t distance = distance_of(&press);
    *keyboard->message.text = '\0';
    if (keyboard->mode == MODE_HELP && distance != 0)
        keyboard->help_line = (size_t)MAX((ptrdiff_t)keyboard->help_line + distance, 0);
    else if (keyboard->mode == MODE_HELP)
        keyboard->mode = MODE_ROWS;
    else if (distance != 0 && keyboard->mode != MODE_TIME)
        page_move_cursor(browser_page(browser), context->rows, distance);
    else if (keyboard->mode != MODE_ROWS)
        take_typed(&press);
    else if (key_moves_in_time(keyboard, key))
        move_in_time(&press);
    else
        return take_command(&press);
    return 0;
}

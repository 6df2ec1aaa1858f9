#include "cli/verbs/top/view.h"

#include <stdio.h>

#include "cli/verbs/top/columns.h"
#include "cli/verbs/top/heading.h"

enum {
    ROWS_MIN = 2,    /* the heading gives way to so many rows and their titles */
    NOTES_SHARE = 4, /* notes take at most a quarter of the screen */
    GAP = 2,         /* between the parts of a line */
};

void view_deinit(View *view)
{
    buffer_deinit(&view->body);
    buffer_deinit(&view->footer);
}

static size_t line_count(const char *text)
{
    size_t count = 0;
    for (const char *next = text; (next = strchr(next, '\n')); next++)
        count++;
    return count;
}

/* Appends `count` lines at most, from the line `first` on. */
static void append_lines(const char *text, size_t first, size_t count, Buffer *out)
{
    for (size_t line = 0; *text && line < first + count; line++) {
        size_t size = strcspn(text, "\n");
        if (line >= first)
            buffer_printf(out, "%.*s\n", (int)size, text);
        text += size + (text[size] == '\n');
    }
}

/* Of a line, up to a space. A first word that is too long is left for the screen to cut. */
static size_t fitting_size(const char *text, size_t width)
{
    size_t size = strcspn(text, "\n");
    const char *space = size > width ? memrchr(text, ' ', width + 1) : NULL;
    return space && space > text ? (size_t)(space - text) : size;
}

static void append_wrapped(const char *text, size_t width, Buffer *out)
{
    while (*text) {
        size_t size = fitting_size(text, width);
        buffer_printf(out, "%.*s\n", (int)size, text);
        text += size + (text[size] != '\0');
    }
}

/* The heading */

static void append_tabs_and_time(const View *view, const Answer *answer, Buffer *out)
{
    static const char *const tabs[TAB_COUNT][2] = {
        {" 1 CPU ", "[1 CPU]"}, {" 2 Waiting ", "[2 Waiting]"}, {" 3 Resources ", "[3 Resources]"}};
    CLEANUP(buffer_deinit) Buffer time = {0};
    heading_append_time(answer, &time);
    terminal_append(&view->terminal, answer->browser->is_live ? STYLE_GREEN : STYLE_YELLOW,
                    buffer_text(&time), out);
    out->failed |= time.failed;

    size_t used = terminal_text_width(buffer_text(&time));
    for (Tab i = 0; i < TAB_COUNT; i++)
        used += strlen(tabs[i][0]);
    if (used < view->terminal.width) {
        buffer_printf(out, "%*s", (int)(view->terminal.width - used), "");
        for (Tab i = 0; i < TAB_COUNT; i++) {
            bool is_shown = i == browser_page(answer->browser)->tab;
            terminal_append(&view->terminal, is_shown ? STYLE_BOLD : STYLE_DIM, tabs[i][is_shown],
                            out);
        }
    }
    buffer_append_byte(out, '\n');
}

static void append_notes(const View *view, const Answer *answer, const Selection *selection,
                         Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer notes = {0};
    CLEANUP(buffer_deinit) Buffer wrapped = {0};
    heading_append_notes(answer, selection, &notes);
    append_wrapped(buffer_text(&notes), view->terminal.width, &wrapped);
    size_t room = view->height / NOTES_SHARE;
    bool is_cut = line_count(buffer_text(&wrapped)) > room && room > 0;
    append_lines(buffer_text(&wrapped), 0, room - is_cut, out);
    buffer_append_text(out, is_cut ? "A taller window shows more notes\n" : "");
    out->failed |= notes.failed || wrapped.failed;
}

static void append_total_and_position(const View *view, const Answer *answer, size_t rows,
                                      Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer total = {0};
    heading_append_total(answer, &total);
    out->failed |= total.failed;
    const char *text = buffer_text(&total);
    buffer_append(out, text, fitting_size(text, view->terminal.width));

    char position[64];
    size_t used = terminal_text_width(text) + GAP +
                  (size_t)snprintf(position, sizeof(position), "row %zu of %zu",
                                   browser_page(answer->browser)->cursor + 1, rows);
    if (rows > 0 && used < view->terminal.width)
        buffer_printf(out, "%*s%s", (int)(view->terminal.width - used + 1), "", position);
    buffer_append_byte(out, '\n');
}

static void append_heading(View *view, const Answer *answer, size_t rows,
                           const Selection *selection)
{
    CLEANUP(buffer_deinit) Buffer heading = {0};
    append_tabs_and_time(view, answer, &heading);
    append_total_and_position(view, answer, rows, &heading);
    heading_append_path(answer->browser, &view->terminal, &heading);
    buffer_append_byte(&heading, '\n');
    append_notes(view, answer, selection, &heading);

    size_t below = ROWS_MIN + 2; /* with the titles and the footer */
    append_lines(buffer_text(&heading), 0, view->height - MIN(view->height, below), &view->body);
    view->body.failed |= heading.failed;
}

/* The rows */

static int append_table(View *view, const Table *all, const Row *rows, size_t count)
{
    uint64_t dropped = columns_without_room(all, rows, count, view->terminal.width);
    CLEANUP(table_deinit) Table table = {0};
    for (size_t line = 0; line <= count; line++)
        for (size_t i = 0; i < all->columns.count; i++)
            if (!(dropped >> i & 1))
                table_copy_cell(&table, all, line == 0 ? 0 : rows[line - 1].position + 1, i);
    return table_render(&table, &view->terminal, &view->body);
}

static int append_rows(View *view, const Answer *answer, const RowList *rows)
{
    if (rows->count == 0) {
        CLEANUP(buffer_deinit) Buffer text = {0};
        heading_append_absence(answer, &text);
        buffer_append_text(&view->body, view->body.size > 0 ? "\n" : "");
        append_wrapped(buffer_text(&text), view->terminal.width, &view->body);
        return buffer_status(&text);
    }
    Page *page = browser_page(answer->browser);
    view->titles_line = line_count(buffer_text(&view->body));
    view->row_lines = view->height - MIN(view->height, view->titles_line + 2);
    page_scroll(page, rows->count, view->row_lines);
    view->cursor_line = view->titles_line + 1 + page->cursor - page->first_shown;
    return append_table(view, &answer->table, rows->items + page->first_shown,
                        MIN(view->row_lines, rows->count - page->first_shown));
}

/* The rest */

static void append_help(View *view, Keyboard *keyboard)
{
    size_t lines = line_count(KEYS_HELP);
    view->row_lines = view->height - MIN(view->height, (size_t)2);
    keyboard->help_line = MIN(keyboard->help_line, lines - MIN(lines, view->row_lines));
    view->titles_line = 0;
    buffer_append_text(&view->body, "  Key              What it does\n");
    append_lines(KEYS_HELP, keyboard->help_line, view->row_lines, &view->body);
    buffer_append_text(&view->footer,
                       lines > view->row_lines ? "Up and Down scroll; any other" : "Any");
    buffer_append_text(&view->footer, " key returns");
}

/* As many as fit, before the two that lead to all others. */
static void append_hints(View *view, const Browser *browser)
{
    Buffer *out = &view->footer;
    static const char last[] = "? keys  [q]uit";
    Grouping by = browser_grouping(browser);
    bool of_functions = by == BY_SYMBOL || by == BY_LINE;
    const char *const hints[] = {
        "Enter open",
        browser->pages.count > 1 ? "Esc back" : NULL,
        "/ filter",
        "[ ] time",
        browser->is_live ? NULL : "[T] go to",
        !browser->is_live && view->can_go_live ? "[L]ive" : NULL,
        of_functions ? "[a] lines" : "[s]ymbol",
        by == BY_CGROUP ? "[p]rocess" : "c[g]roup",
        browser->is_live ? "space freeze" : "+ - span",
        "pr[o]gram",
        "[t]hread",
        "[c]umulative",
    };
    for (size_t i = 0; i < ARRAY_LEN(hints); i++)
        if (hints[i] && out->size + strlen(hints[i]) + GAP + strlen(last) < view->terminal.width)
            buffer_printf(out, "%s  ", hints[i]);
    buffer_append_text(out, last);
}

static void append_footer(View *view, const Browser *browser, const Keyboard *keyboard)
{
    const char *text = keyboard->message.text;
    view->is_typing = keyboard->mode != MODE_ROWS;
    if (view->is_typing) {
        bool of_time = keyboard->mode == MODE_TIME;
        buffer_append_text(&view->footer,
                           of_time ? "Go to (03:12, -15min, yesterday): " : "Filter: ");
        text = of_time ? keyboard->time : browser_page(browser)->filter;
    }
    text_append_clean(&view->footer, text, strlen(text));
    if (view->footer.size == 0 && browser->frozen)
        buffer_append_text(&view->footer, "Frozen; space goes on");
    if (view->footer.size == 0 && browser->is_live && browser->is_late)
        buffer_append_text(&view->footer, "The next view is late: waiting for the daemon");
    if (view->footer.size == 0)
        append_hints(view, browser);
}

int view_lay_out(View *view, const Answer *answer, const RowList *rows, const Selection *selection,
                 Keyboard *keyboard)
{
    view->titles_line = view->cursor_line = NO_LINE;
    if (keyboard->mode == MODE_HELP) {
        append_help(view, keyboard);
    } else {
        append_heading(view, answer, rows->count, selection);
        TRY(append_rows(view, answer, rows));
        append_footer(view, answer->browser, keyboard);
    }
    return buffer_status(&view->body) ?: buffer_status(&view->footer);
}

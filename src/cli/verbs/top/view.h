/* Lays a browser out as lines of text, for a screen of any size. */
#pragma once

#include "cli/verbs/top/answer.h"
#include "cli/verbs/top/keys.h"

#define NO_LINE SIZE_MAX

typedef struct View {
    /* The caller sets these. */
    Terminal terminal;
    size_t height;
    bool can_go_live;

    Buffer body;   /* lines, styled by terminal_append(), for all of the screen but its last line */
    Buffer footer; /* that line */
    size_t titles_line, cursor_line; /* or NO_LINE */
    size_t row_lines;                /* how many rows have room */
    bool is_typing;                  /* at the footer's end */
} View;

void view_deinit(View *view);

/* `rows` are those of the answer that pass the filter. It scrolls. Returns 0 or -ENOMEM. */
int view_lay_out(View *view, const Answer *answer, const RowList *rows, const Selection *selection,
                 Keyboard *keyboard);

/* What a stream can show. */
#pragma once

#include <stdio.h>

#include "common/base/buffer.h"

typedef struct Terminal {
    size_t width; /* in columns; 0 for a pipe or a file, where nothing is cut */
    bool colour;  /* never in a pipe, with NO_COLOR, or with TERM=dumb */
    bool unicode;
} Terminal;

Terminal terminal_of(int fd);

typedef enum Style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW
} Style;

/* Makes a large share of the samples stand out. */
static inline Style style_of_share(double percent)
{
    return percent >= 10 ? STYLE_RED : percent >= 1 ? STYLE_YELLOW : STYLE_PLAIN;
}

/* Appends text, in a style if the terminal has colour. */
void terminal_append(const Terminal *terminal, Style style, const char *text, Buffer *out);

/* Appends what vprintf() would print, made clean, whatever the arguments hold. */
void terminal_vformat(Buffer *out, const char *format, va_list arguments) PRINTF(2, 0);

enum { BAR_LEVELS = 8 };

/* One column, filled from the bottom. Level 0 is a space. */
const char *terminal_bar(const Terminal *terminal, long level);

/* The columns that clean text takes. */
size_t terminal_text_width(const char *text);

/* Appends clean text in at most `width` columns, with an ellipsis in place of its middle. */
void terminal_append_fitted(const Terminal *terminal, const char *text, size_t width, Buffer *out);

/* Writes whole lines. On a terminal those that are too long are broken; see wrap.h. */
int terminal_write(FILE *stream, const char *text);

/* The same for what was gathered, to standard output. Returns 0, or -ENOMEM if the buffer had
 * failed. */
int terminal_print(const Buffer *text);

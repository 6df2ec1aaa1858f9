/* The columns that text takes on a terminal. */
#pragma once

#include <stddef.h>

/*
 * Steps over one character of clean text, or one change of style, and returns its columns. In a
 * locale without UTF-8, a character has one.
 */
size_t width_step(const char **text);

/* The columns from `text` up to `end`. */
size_t width_between(const char *text, const char *end);

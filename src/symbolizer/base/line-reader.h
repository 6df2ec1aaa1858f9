/* Reads a text file as a stream of lines, in little memory. */
#pragma once

#include "common/base/macro.h"

/* Twice the longest name in a catalog; a longer line is skipped. */
#define LINE_MAX_BYTES (32 * KIB)

/* `line` has no line end, and may be altered. `offset` counts from where reading began. */
typedef int LineVisitor(void *context, char *line, uint64_t offset);

/*
 * Visits each whole line from the descriptor's position, until the end or about `max_bytes`.
 * `out_bytes`, which may be NULL, gets how far the whole lines reached.
 */
int lines_visit(int fd, uint64_t max_bytes, LineVisitor *visit, void *context, uint64_t *out_bytes);

/* Takes a hexadecimal number, with or without `0x`, and the blanks after it. */
bool line_take_hex(char **line, uint64_t *out);

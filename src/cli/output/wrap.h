/*
 * Breaks the lines that are too long for a terminal between their words.
 *
 * What follows a break hangs under the text after the line's label, such as `Note:`, or under its
 * last column in the left half. A quotation or a command stays on one line if it can. A command
 * that cannot is continued with backslashes, so that it can still be pasted into a shell.
 *
 * A command is a line that starts with `perfsnap ` or with root's prompt `# `. Within a sentence it
 * is `perfsnap VERB -` or `--since '`, and what follows up to the next comma or semicolon.
 */
#pragma once

#include "common/base/buffer.h"

/* The text must be clean, but for its newlines and changes of style. */
void wrap_text(const char *text, size_t width, Buffer *out);

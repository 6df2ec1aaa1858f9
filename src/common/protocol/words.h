/*
 * The lines of the control protocol: words between spaces, in which `%XX` stands for a byte.
 *
 * This folder is part of libperfsnap, so it needs libc only and keeps no state.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"

/* Decoded words, which point into the line that they came from. All zeros is no words. */
typedef VEC(const char *) Words;

void words_deinit(Words *words);

/*
 * Replaces `out` with the words of `line`, which is decoded in place. Tabs and a carriage return
 * separate words as spaces do. Returns 0, -ENOMEM, or -EINVAL for a raw control byte, `%00`, or a
 * `%` without two hexadecimal digits.
 */
int words_split(char *line, Words *out);

/* What follows `key=` in the first word that starts so, or NULL. */
const char *words_value(const Words *words, const char *key);

/* The same, but "" for a key that is absent. */
const char *words_text(const Words *words, const char *key);

/* Reads `key=DIGITS`. Returns 0, -ENOENT or -EINVAL. */
int words_number(const Words *words, const char *key, uint64_t *out);

/* The same, but 0 for a key that is absent or no number. */
uint64_t words_number_or_zero(const Words *words, const char *key);

/*
 * Formats one word, escapes it, and appends it to `line`, after a space unless `line` is empty:
 * `words_append(&line, "event=%s", name)`.
 */
void words_append(Buffer *line, const char *format, ...) PRINTF(2, 3);

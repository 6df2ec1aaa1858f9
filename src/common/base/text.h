/*
 * Clean text is valid UTF-8 that holds no control character, no override of the writing direction
 * and nothing that XML forbids. It is safe on a terminal, and needs only the usual quoting in XML,
 * HTML and JSON.
 */
#pragma once

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/vec.h"

/* The length of the longest start of `text` that is clean. */
size_t text_clean_length(const char *text, size_t size);

/* Appends `text`, with `\xNN` in place of each byte that would make it unclean. */
void text_append_clean(Buffer *out, const char *text, size_t size);

/* Appends `word` as one word for a shell. */
void text_append_quoted(Buffer *out, const char *word);

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Returns what follows `prefix` in `text`, or NULL if `text` starts otherwise. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* `prefixes` ends with NULL. */
static inline bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_after(text, *prefixes))
            return true;
    return false;
}

bool text_ends_with(const char *text, const char *suffix);

/* A list that owns its strings. All zeros is an empty list. */
typedef VEC(char *) TextList;

void text_list_deinit(TextList *list);

/* These append copies, and return 0 or -ENOMEM. */
int text_list_add(TextList *list, const char *text);
int text_list_add_all(TextList *list, const TextList *from);

/* Returns the position of `text`, which it appends if the list lacks it, or -ENOMEM. */
int text_list_intern(TextList *list, const char *text);

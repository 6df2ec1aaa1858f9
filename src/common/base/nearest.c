#include "common/base/nearest.h"

#include <ctype.h>

enum {
    NAMES_KEPT = 3,
    EDITS_MAX = 3,   /* a name that is further off is not what was meant */
    PART_MIN = 4,    /* a shorter word is part of too many names */
    TYPED_MAX = 512, /* nothing is offered for a longer word */
};

typedef struct Word {
    const char *text;
    size_t size;
} Word;

typedef enum Extent { WHOLE_NAME, ANY_PART } Extent;

void nearest_deinit(Nearest *nearest)
{
    text_list_deinit(&nearest->names);
}

static bool look_alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (ispunct((unsigned char)a) && ispunct((unsigned char)b));
}

/* Levenshtein's distance to a name, or to the part of it that is nearest. */
static size_t edit_distance(Word typed, Word name, Extent extent)
{
    size_t row[TYPED_MAX + 1];
    for (size_t i = 0; i <= typed.size; i++)
        row[i] = i;
    size_t to_part = typed.size;
    for (size_t j = 0; j < name.size; j++) {
        size_t diagonal = row[0];
        row[0] += extent == WHOLE_NAME;
        for (size_t i = 1; i <= typed.size; i++) {
            size_t replaced = diagonal + !look_alike(typed.text[i - 1], name.text[j]);
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
        to_part = MIN(to_part, row[typed.size]);
    }
    return extent == WHOLE_NAME ? row[typed.size] : to_part;
}

/* Names of which only a part is near come after all that are near. SIZE_MAX is no match. */
static size_t distance_between(Word typed, Word name)
{
    size_t allowed = MIN(typed.size / 3 + 1, EDITS_MAX);
    if (typed.size > TYPED_MAX || name.size == 0 || name.size + allowed < typed.size)
        return SIZE_MAX;
    if (name.size <= typed.size + allowed) {
        size_t edits = edit_distance(typed, name, WHOLE_NAME);
        if (edits <= allowed)
            return edits;
    }
    if (typed.size < PART_MIN)
        return SIZE_MAX;
    size_t edits = edit_distance(typed, name, ANY_PART);
    return edits <= MIN((typed.size - 1) / PART_MIN, EDITS_MAX) ? EDITS_MAX + 1 + edits : SIZE_MAX;
}

static Word without_outer_stars(const char *pattern)
{
    pattern += strspn(pattern, "*");
    size_t size = strlen(pattern);
    while (size > 0 && pattern[size - 1] == '*')
        size--;
    return (Word){pattern, size};
}

int nearest_consider_as(Nearest *nearest, const char *name, const char *spelling, size_t size)
{
    size_t distance = distance_between(without_outer_stars(nearest->typed), (Word){spelling, size});
    if (distance == SIZE_MAX)
        return 0;
    if (nearest->names.count == 0 || distance < nearest->distance) {
        text_list_deinit(&nearest->names);
        nearest->distance = distance;
    }
    if (distance == nearest->distance && nearest->names.count < NAMES_KEPT)
        TRY(text_list_intern(&nearest->names, name));
    return 0;
}

int nearest_consider(Nearest *nearest, const char *name)
{
    return nearest_consider_as(nearest, name, name, strlen(name));
}

void nearest_describe(const Nearest *nearest, Buffer *out)
{
    for (size_t i = 0; i < nearest->names.count; i++)
        buffer_printf(out, "%s%s", i > 0 ? " or " : "", nearest->names.items[i]);
}

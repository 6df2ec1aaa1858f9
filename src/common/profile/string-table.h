/*
 * Each distinct string once, under a small number. Whatever goes in comes out as clean text (see
 * text.h), so no writer of any format meets a broken name. All zeros is an empty table.
 */
#pragma once

#include "common/base/index.h"
#include "common/base/vec.h"

/* 0 is the empty string, which stands for "not known". */
typedef uint32_t StringId;

enum { STRING_MAX_BYTES = 16384 }; /* longer than any name that a person reads; the rest is cut */

typedef struct Strings {
    VEC(const char *) texts; /* by id, less one */
    VEC(char *) blocks;
    char *free_start;
    size_t free_bytes;
    Index index;
} Strings;

void strings_deinit(Strings *strings);
size_t strings_bytes(const Strings *strings);

/* These return the id, or -ENOMEM. NULL is the empty string. */
int strings_add(Strings *strings, const char *text);
int strings_add_sized(Strings *strings, const char *text, size_t size);

/* The text stays where it is until the table is freed. */
static inline const char *strings_get(const Strings *strings, StringId id)
{
    return id == 0 ? "" : strings->texts.items[id - 1];
}

/* Ids are below this. */
static inline size_t strings_count(const Strings *strings)
{
    return strings->texts.count + 1;
}

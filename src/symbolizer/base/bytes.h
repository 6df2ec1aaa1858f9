/* What the readers of binary formats need of a Cursor, beyond what the whole project does. */
#pragma once

#include "common/base/cursor.h"

/* What lies from `offset` on. Past the end, that is a failed cursor. */
static inline Cursor cursor_from(Cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/* Takes `size` bytes as a cursor of their own, which is empty if they are not there. */
static inline Cursor cursor_part(Cursor *cursor, uint64_t size)
{
    const void *bytes = cursor_take(cursor, size);
    return cursor_of(bytes, bytes ? size : 0);
}

/* Takes text and its NUL. Without one, the cursor fails and the text is "". */
static inline const char *cursor_c_string(Cursor *cursor)
{
    const char *text = cursor_take(cursor, strnlen((const char *)cursor->next, cursor->left) + 1);
    return text ? text : "";
}

/* Takes an unsigned little-endian number of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(Cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (size <= sizeof(value))
        cursor_read(cursor, &value, size);
    else
        cursor_fail(cursor);
    return value;
}

/* An element of an array of such numbers, or 0 past its end. */
static inline uint64_t cursor_element(Cursor array, uint64_t index, size_t size)
{
    cursor_take(&array, index < array.left ? index * size : UINT64_MAX);
    return cursor_unsigned(&array, size);
}

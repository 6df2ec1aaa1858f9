/*
 * Reads untrusted bytes without ever passing their end.
 *
 * A read that does not fit is remembered, and it and all later reads give zeros, so a parser reads
 * a whole record and asks cursor_status() once, before it acts.
 */
#pragma once

#include <string.h>

#include "common/base/macro.h"

typedef struct Cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
} Cursor;

static inline Cursor cursor_of(const void *data, size_t size)
{
    return (Cursor){.next = data ? data : (const void *)"", .left = size};
}

static inline int cursor_status(const Cursor *cursor)
{
    return cursor->failed ? -EBADMSG : 0;
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Returns the next `size` bytes, or NULL. */
static inline const void *cursor_take(Cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *taken = cursor->next;
    cursor->next += size;
    cursor->left -= size;
    return taken;
}

static inline void cursor_read(Cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (cursor->failed)
        memset(out, 0, size);
    else
        memcpy(out, bytes, size);
}

/* Fixed-size numbers, in this machine's byte order. */
static inline uint32_t cursor_u32(Cursor *cursor)
{
    uint32_t value;
    cursor_read(cursor, &value, sizeof(value));
    return value;
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    uint64_t value;
    cursor_read(cursor, &value, sizeof(value));
    return value;
}

/* What buffer_put_number() wrote. A number above `max` is a failure. */
static inline uint64_t cursor_number(Cursor *cursor, uint64_t max)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->left > 0; shift += 7) {
        uint8_t byte = *cursor->next++;
        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80 && value <= max)
            return value;
        if (byte < 0x80)
            break;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint32_t cursor_number32(Cursor *cursor)
{
    return (uint32_t)cursor_number(cursor, UINT32_MAX);
}

/* What buffer_put_blob() or buffer_put_text() wrote, as a cursor of its own. */
static inline Cursor cursor_blob(Cursor *cursor)
{
    size_t size = cursor_number(cursor, SIZE_MAX);
    const void *bytes = cursor_take(cursor, size);
    return cursor_of(bytes, bytes ? size : 0);
}

/*
 * Who, besides root, could have written a file. A symbolizer that has read the file may be in that
 * user's hands, so what it works out afterwards is cached for that user's files alone.
 */
#pragma once

#include <stdint.h>

typedef uint32_t Author; /* a user id, or one of these */

#define AUTHOR_ROOT UINT32_C(0)   /* no other user */
#define AUTHOR_UNKNOWN UINT32_MAX /* several users, or no telling who */

/* The author of two files taken together. */
static inline Author author_merge(Author a, Author b)
{
    return a == AUTHOR_ROOT ? b : b == AUTHOR_ROOT || b == a ? a : AUTHOR_UNKNOWN;
}

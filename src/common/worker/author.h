/*
 * Who, besides root, could have written a file. A symbolizer that has read the file may be in that
 * user's hands, so what it works out afterwards is cached for that user's files alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef uint64_t Author; /* a user id, or one of these */

#define AUTHOR_ROOT UINT64_C(0)             /* no other user */
#define AUTHOR_UNKNOWN UINT64_C(0xffffffff) /* several users, or no telling who */

/* A flag beside the user id: also whoever made a container's image, and chose its files' owners. */
#define AUTHOR_IMAGE (UINT64_C(1) << 32)

/* The author of two files taken together. */
static inline Author author_merge(Author a, Author b)
{
    Author first = a & ~AUTHOR_IMAGE, second = b & ~AUTHOR_IMAGE;
    bool are_two_users = first != AUTHOR_ROOT && second != AUTHOR_ROOT && first != second;
    return are_two_users || first == AUTHOR_UNKNOWN || second == AUTHOR_UNKNOWN ? AUTHOR_UNKNOWN
                                                                                : a | b;
}

/* The makers of images cannot be told apart, so none has files in the cache on disk. */
static inline bool author_has_cache(Author author)
{
    return author < AUTHOR_UNKNOWN;
}

/* Growable arrays of any type. All zeros is an empty array. Growing moves the items. */
#pragma once

#include "common/base/macro.h"

#define VEC(Type)                                                                                  \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

typedef VEC(uint32_t) U32Vec;
typedef VEC(uint64_t) U64Vec;

/* Makes room for `extra` more items. Returns 0 or -ENOMEM. */
#define VEC_RESERVE(vec, extra)                                                                    \
    ((vec)->capacity - (vec)->count >= (size_t)(extra)                                             \
         ? 0                                                                                       \
         : vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count, (extra),                        \
                    sizeof(*(vec)->items)))

/* Appends a value. Returns 0 or -ENOMEM. */
#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, 1) < 0 ? -ENOMEM : ((vec)->items[(vec)->count++] = (__VA_ARGS__), 0))

/* Appends `n` items from an array. Returns 0 or -ENOMEM. */
#define VEC_APPEND(vec, array, n)                                                                  \
    (VEC_RESERVE(vec, n) < 0                                                                       \
         ? -ENOMEM                                                                                 \
         : vec_put((vec)->items, &(vec)->count, (array), (n), sizeof(*(vec)->items)))

/* Lengthens the array with zeros until it has at least `n` items. Returns 0 or -ENOMEM. */
#define VEC_EXTEND(vec, n)                                                                         \
    ((size_t)(n) <= (vec)->count ? 0 : VEC_APPEND(vec, NULL, (size_t)(n) - (vec)->count))

#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define VEC_BYTES(vec) ((vec)->capacity * sizeof(*(vec)->items))

#define VEC_DEINIT(vec)                                                                            \
    (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* For a local array: `AUTO_VEC U32Vec ids = {0}`. */
#define AUTO_VEC CLEANUP(freep)

int vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t item_bytes);
int vec_put(void *items, size_t *count, const void *source, size_t n, size_t item_bytes);

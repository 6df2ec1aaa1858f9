/* Sorting, and searching what is sorted. */
#pragma once

#include "common/base/vec.h"

/* Any struct of this size that starts with its key may stand in for it. */
typedef struct __attribute__((may_alias)) Keyed {
    uint64_t key;
    uint64_t value;
} Keyed;

typedef VEC(Keyed) KeyedList;

/* For VEC_SORT() on a U64Vec. */
static inline int compare_u64(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/*
 * A stable radix sort, several times as fast as qsort() where keys differ in a few bytes. `spare`
 * has room for as many items, and is overwritten.
 */
void sort_keyed(Keyed *items, Keyed *spare, size_t count);

/* Finds the spare room itself. Returns 0 or -ENOMEM. */
int sort_keyed_alone(Keyed *items, size_t count);

/*
 * A binary search. Yields the first `i` below `count` at which `condition` is false, or `count`.
 * The items for which it is true must come first.
 */
#define PARTITION_POINT(i, count, condition)                                                       \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t i = low_ + (high_ - low_) / 2;                                                  \
            if (condition)                                                                         \
                low_ = i + 1;                                                                      \
            else                                                                                   \
                high_ = i;                                                                         \
        }                                                                                          \
        low_;                                                                                      \
    })

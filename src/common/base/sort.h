/* A stable radix sort, several times as fast as qsort() where keys differ in a few bytes. */
#pragma once

#include "common/base/vec.h"

/* Any struct of this size that starts with its key may stand in for it. */
typedef struct __attribute__((may_alias)) Keyed {
    uint64_t key;
    uint64_t value;
} Keyed;

typedef VEC(Keyed) KeyedList;

/* `spare` has room for as many items, and is overwritten. */
void sort_keyed(Keyed *items, Keyed *spare, size_t count);

/* Finds the spare room itself. Returns 0 or -ENOMEM. */
int sort_keyed_alone(Keyed *items, size_t count);

/* The order in which a blob lists a profile's parts. See format.h. */
#pragma once

#include "common/base/sort.h"
#include "common/profile/profile.h"

typedef struct Ranking {
    U32Vec positions; /* by rank */
    U32Vec ranks;     /* by position */
} Ranking;

typedef struct Order {
    Ranking modules, symbols, locations, stacks, entries, buckets, cumulative, usage;
    U32Vec stack_kinds; /* by position: SAMPLE_WAITING for those that only waits have */
} Order;

/* Fills an order that is all zeros. Returns 0 or -ENOMEM. */
int order_init(Order *order, const Profile *profile);
void order_deinit(Order *order);

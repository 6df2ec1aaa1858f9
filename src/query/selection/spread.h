/*
 * Spreads samples that have no time over a span. They are numbered, and the span has as many equal
 * slots, one for each. So any part of the span gets just its share of them all, adjacent parts add
 * up exactly, and a run of consecutive samples gets its share to within a few.
 */
#pragma once

#include <stdint.h>

/* Slot i holds sample i * stride % count. */
typedef struct Spread {
    uint64_t count, stride;
} Spread;

Spread spread_of(uint64_t count);

/* How many of `count` samples, numbered from `first`, lie in the first `slots` slots. */
uint64_t spread_count(Spread spread, uint64_t first, uint64_t count, uint64_t slots);

#include "query/selection/spread.h"

typedef unsigned __int128 Wide;

/* 0.618 of 2^64. No number's multiples spread more evenly. */
#define GOLDEN_FRACTION 0x9e3779b97f4a7c15
enum { STRIDES_TRIED = 64 };

/*
 * The sum of the quotients in Euclid's algorithm, which bounds how unevenly a stride spreads. It is
 * UINT64_MAX for one that would miss samples.
 */
static uint64_t unevenness(uint64_t count, uint64_t stride)
{
    uint64_t sum = 0;
    while (stride > 0) {
        uint64_t rest = count % stride;
        sum += count / stride;
        count = stride;
        stride = rest;
    }
    return count == 1 ? sum : UINT64_MAX;
}

Spread spread_of(uint64_t count)
{
    Spread best = {count, 1};
    uint64_t first = (uint64_t)((Wide)count * GOLDEN_FRACTION >> 64);
    for (uint64_t stride = first; stride < count && stride < first + STRIDES_TRIED; stride++)
        if (unevenness(count, stride) < unevenness(count, best.stride))
            best.stride = stride;
    return best;
}

/*
 * The sum of (i * slope + offset) / divisor for all i below `terms`, modulo 2^64. That counts the
 * lattice points under a line: each round takes the whole part, and then swaps the axes.
 */
static uint64_t floor_sum(uint64_t terms, uint64_t divisor, uint64_t slope, uint64_t offset)
{
    uint64_t sum = 0;
    while (terms > 0) {
        sum += (uint64_t)((Wide)terms * (terms - 1) / 2) * (slope / divisor);
        sum += terms * (offset / divisor);
        uint64_t rest = slope % divisor;
        Wide top = (Wide)rest * terms + offset % divisor;
        terms = (uint64_t)(top / divisor);
        offset = (uint64_t)(top % divisor);
        slope = divisor;
        divisor = rest;
    }
    return sum;
}

/* The two quotients differ, by one, for just those slots that hold a sample of the run. */
uint64_t spread_count(Spread spread, uint64_t first, uint64_t count, uint64_t slots)
{
    if (slots == spread.count)
        return count;
    return floor_sum(slots, spread.count, spread.stride, spread.count - first) -
           floor_sum(slots, spread.count, spread.stride, spread.count - first - count);
}

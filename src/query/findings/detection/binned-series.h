/* One series as rates in the cells of a grid, and the test of its rises against counting noise. */
#pragma once

#include "query/findings/detection/grid.h"
#include "query/findings/finding.h"
#include "query/findings/series/thresholds.h"

/* Cells of a grid. */
typedef struct Range {
    size_t first, end;
} Range;

typedef struct BinnedSeries {
    const Grid *grid;
    const double *rates;
    const double *sums; /* of the rates before each cell, and of all */
    Range judged;
    Threshold threshold;
    double quantum;      /* as in Series */
    bool is_one_thread;  /* each cell has one sample of waiting, or none */
    size_t series_count; /* how many are searched with it */
} BinnedSeries;

/* A time at which a binned series was high. */
typedef struct Rise {
    Range cells;
    Range high; /* the part of them that `during` is of */
    Range low;  /* ordinary cells near them, to compare stacks with; there may be none */
    double before, during;
    Shape shape;
    bool needs_function; /* as in Anomaly */
} Rise;

typedef VEC(Rise) RiseList;

static inline size_t range_length(Range range)
{
    return range.end - range.first;
}

static inline double binned_mean(const BinnedSeries *binned, Range range)
{
    return (binned->sums[range.end] - binned->sums[range.first]) / (double)range_length(range);
}

/*
 * Whether two rates, in so many cells each, differ by more than counting noise would anywhere in
 * the search. `variance` is that of single cells at the lower rate, as far as it is known.
 */
bool binned_is_significant(const BinnedSeries *binned, double before, size_t before_cells,
                           double during, size_t during_cells, double variance);

/* One series as rates in the cells of a grid, and the size from which its rises matter. */
#pragma once

#include "query/findings/finding.h"
#include "query/findings/grid.h"

/* Cells of a grid. */
typedef struct Range {
    size_t first, end;
} Range;

typedef struct Threshold {
    double floor;     /* the least rise in the rate */
    double excess;    /* the least amount by which an anomaly must exceed the floor */
    bool is_volatile; /* the rate is traffic times latency, and so swings twice as far */
} Threshold;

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

/* A rise with no sharp start may be traffic that wanders, so it must multiply its rate by this. */
#define GRADUAL_MIN_RATIO 2.5

static inline size_t range_length(Range range)
{
    return range.end - range.first;
}

static inline double binned_mean(const BinnedSeries *binned, Range range)
{
    return (binned->sums[range.end] - binned->sums[range.first]) / (double)range_length(range);
}

/* The floor, and 45% of a small rate or 20% of a large one, which is steadier. */
static inline double threshold_least_rise(Threshold threshold, double before)
{
    double swing = 0.2 * before + 0.25 * MIN(before, 10 * threshold.floor);
    return threshold.floor + (threshold.is_volatile ? 2 : 1) * swing;
}

static inline bool threshold_is_met(Threshold threshold, double before, double during,
                                    double seconds)
{
    double rise = during - before;
    return rise >= threshold_least_rise(threshold, before) &&
           (rise - threshold.floor) * seconds >= threshold.excess;
}

/*
 * Whether two rates, in so many cells each, differ by more than counting noise would anywhere in
 * the search. `variance` is that of single cells at the lower rate, as far as it is known.
 */
bool binned_is_significant(const BinnedSeries *binned, double before, size_t before_cells,
                           double during, size_t during_cells, double variance);

/* The middle of some values, and their standard deviation as their median deviation implies it. */
typedef struct Scatter {
    double median, deviation;
} Scatter;

/* It overwrites the values, of which there must be some. */
Scatter scatter_of(double *values, size_t count);

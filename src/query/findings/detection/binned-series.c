#include "query/findings/detection/binned-series.h"

#include <math.h>

/* The chance that counting noise passes this test anywhere in a whole search. */
#define FALSE_ALARM_CHANCE 0.02

/* The overlapping ranges that are tried count as so many tests for each one that would fit. */
#define WINDOWS_PER_LENGTH 16

static double deviance(double count, double expected)
{
    return count > 0 ? 2 * count * log(count / expected) : 0;
}

/*
 * A likelihood-ratio test of two Poisson rates. Where cells vary more than their samples explain,
 * the unit that is counted grows to match. Its chance of passing a level L is below exp(-L / 2),
 * which is shared among all the series and windows that were tried.
 */
bool binned_is_significant(const BinnedSeries *binned, double before, size_t before_cells,
                           double during, size_t during_cells, double variance)
{
    if (binned->quantum == 0)
        return true;
    double unit = MAX(binned->quantum / binned->grid->step, before > 0 ? variance / before : 0);
    double low = before * (double)before_cells / unit, high = during * (double)during_cells / unit;
    double pooled = (low + high) / (double)(before_cells + during_cells);
    double level = deviance(low, pooled * (double)before_cells) +
                   deviance(high, pooled * (double)during_cells);
    /* Waits are sampled once in each second, so for one thread the count is binomial. */
    double most = 1 / unit;
    if (binned->is_one_thread && pooled < most)
        level +=
            deviance(most * (double)before_cells - low, (most - pooled) * (double)before_cells) +
            deviance(most * (double)during_cells - high, (most - pooled) * (double)during_cells);
    double tries =
        (double)(binned->series_count * WINDOWS_PER_LENGTH * range_length(binned->judged)) /
        (double)during_cells;
    return level >= 2 * log(tries / FALSE_ALARM_CHANCE);
}

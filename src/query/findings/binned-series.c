#include "query/findings/binned-series.h"

#include <math.h>

#define FALSE_ALARM_CHANCE 0.02 /* from counting noise, in a whole search, were size no object */
#define WINDOWS_PER_LENGTH 16   /* the search is worth about so many tries in each length of time */
#define DEVIATIONS_PER_MAD 1.4826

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

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

Scatter scatter_of(double *values, size_t count)
{
    double median = median_of(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return (Scatter){median, DEVIATIONS_PER_MAD * median_of(values, count)};
}

#include "query/findings/series/scatter.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/macro.h"

#define DEVIATIONS_PER_MAD 1.4826 /* as in a normal distribution */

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

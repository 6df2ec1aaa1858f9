/* How much some values vary, by a measure that a few outliers do not move. */
#pragma once

#include <stddef.h>

/* The standard deviation is estimated from the median absolute deviation (MAD). */
typedef struct Scatter {
    double median, deviation;
} Scatter;

/* It overwrites the values, of which there must be some. */
Scatter scatter_of(double *values, size_t count);

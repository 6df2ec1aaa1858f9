/* Finds a steady climb, such as a leak, which has no edge and may fill the whole span. */
#pragma once

#include "query/findings/detection/binned-series.h"

/* A series has one drift at most. It must multiply the rate by `ratio` or more. */
bool drift_find(const BinnedSeries *binned, double ratio, Rise *out);

/*
 * Whether a series ends higher than it began, by half the floor or more. That may be traffic, so
 * the rise has `needs_function` set.
 */
bool drift_find_trend(const BinnedSeries *binned, Rise *out);

/* Finds a steady climb, such as a leak, which has no edge and may fill the whole span. */
#pragma once

#include "query/findings/binned-series.h"

/* `ratio` is the least by which it must multiply the rate. A binned series has one drift at most.
 */
bool drift_find(const BinnedSeries *binned, double ratio, Rise *out);

/*
 * Whether a series ends higher than it began, by half the floor or more. That may
 * be traffic, so the rise has `needs_function` set.
 */
bool drift_find_trend(const BinnedSeries *binned, Rise *out);

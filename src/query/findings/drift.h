/* Finds a steady climb, such as a leak, which has no edge and may fill the whole span. */
#pragma once

#include "query/findings/binned-series.h"

/* `ratio` is the least by which it must multiply the rate. A binned series has one drift at most.
 */
bool drift_find(const BinnedSeries *binned, double ratio, Rise *out);

/*
 * Lists the ranges of a binned series that are high enough to matter, by circular binary
 * segmentation: it takes the range that contrasts most with the rest, and goes on within it and on
 * both its sides.
 */
#pragma once

#include "query/findings/detection/binned-series.h"

typedef VEC(Range) RangeList;

/* A range comes before those within it. Returns 0 or -ENOMEM. */
int candidates_find(const BinnedSeries *binned, RangeList *out);

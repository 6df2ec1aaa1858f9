/*
 * Finds a binned series' spikes and steps. A candidate is one if, against the ordinary cells around
 * it or the baseline's, it is large enough to matter, beyond counting noise, and beyond what the
 * rate wanders by itself.
 */
#pragma once

#include "query/findings/detection/binned-series.h"

/* Appends them. Returns 0 or -ENOMEM. */
int rises_find(const BinnedSeries *binned, RiseList *out);

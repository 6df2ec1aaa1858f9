/* Searches every series for anomalies, on each grid that the host's time allows. */
#pragma once

#include "query/findings/detection/anomaly.h"
#include "query/findings/detection/grid.h"

/*
 * Appends them in no order. Those with `needs_function` are `dismissed`, until the caller finds
 * that function. One anomaly may be found on several grids. Returns 0 or -ENOMEM.
 */
int search_anomalies(const SeriesSet *set, Scope scope, AnomalyList *out);

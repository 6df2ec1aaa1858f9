/* Searches every series for anomalies, on each grid that the host's time allows. */
#pragma once

#include "query/findings/anomaly.h"
#include "query/findings/grid.h"

/* Appends them in no order, with those that need a function dismissed. One anomaly may be found on
 * several grids. Returns 0 or -ENOMEM. */
int search_anomalies(const SeriesSet *set, Scope scope, AnomalyList *out);

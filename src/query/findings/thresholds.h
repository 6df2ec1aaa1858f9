/* From what size a change in each series is worth an administrator's attention. */
#pragma once

#include "query/findings/binned-series.h"

/* A floor of 0 means that the series is not searched for rises. */
Threshold threshold_of(const SeriesSet *set, const Series *series);

/* The same for a drift, and the least by which that must multiply the rate. */
Threshold threshold_of_drift(const SeriesSet *set, const Series *series, double *ratio);

/* Whether a kind of wait is mostly a program's way of having nothing to do. */
static inline bool wait_is_passive(WaitKind wait)
{
    return wait == WAIT_SLEEP || wait == WAIT_CHILD || wait == WAIT_PIPE || wait == WAIT_OTHER;
}

/* The last CPU or memory limit of a cgroup or, for cgroup 0, of the machine. 0 is none. */
double series_last_limit(const SeriesSet *set, Measure measure, StringId host, StringId cgroup);

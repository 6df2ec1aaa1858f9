/* From what size a change in each series is worth an administrator's attention. */
#pragma once

#include "query/findings/series/series.h"

/* A rise with no sharp start may be traffic that wanders, so it must multiply its rate by this. */
#define GRADUAL_MIN_RATIO 2.5

typedef struct Threshold {
    double floor;     /* the least rise in the rate */
    double excess;    /* the least amount by which an anomaly must exceed the floor */
    bool is_volatile; /* the rate is traffic times latency, and so swings twice as far */
} Threshold;

/* The floor, and 45% of a small rate or 20% of a large one, which is steadier. */
static inline double threshold_least_rise(Threshold threshold, double before)
{
    double swing = 0.2 * before + 0.25 * MIN(before, 10 * threshold.floor);
    return threshold.floor + (threshold.is_volatile ? 2 : 1) * swing;
}

static inline bool threshold_is_met(Threshold threshold, double before, double during,
                                    double seconds)
{
    double rise = during - before;
    return rise >= threshold_least_rise(threshold, before) &&
           (rise - threshold.floor) * seconds >= threshold.excess;
}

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

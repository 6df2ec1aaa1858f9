/*
 * Figures over time, each of one host and of one program, parent or cgroup. A series holds amounts,
 * such as CPU seconds. Its rate is their sum over the time that was observed, which is a series
 * too. So a pause, a gap or a stall is no time at all, and never a time in which nothing ran.
 */
#pragma once

#include "common/base/span.h"
#include "common/profile/cgroup-name.h"
#include "common/profile/profile.h"

typedef enum Measure {
    MEASURE_CPU,            /* of a program, in cores */
    MEASURE_CGROUP_CPU,     /* of all programs of one cgroup, without those below it */
    MEASURE_STARTS,         /* a parent's new processes that were sampled */
    MEASURE_PROGRAM_STARTS, /* the same, by their own program */
    MEASURE_WAITING,        /* a program's threads, in one kind of wait */
    MEASURE_PEAK_CPU,       /* of a program, in the busiest second of each of the history's steps */

    /* From the readings of resources. Those of the machine have no cgroup. */
    MEASURE_THROTTLED, /* the share of the quota's periods */
    MEASURE_STEAL,

    /* Those of memory are in the order in which one explains the next. */
    MEASURE_RESIDENT, /* the bytes of a program's larger processes */
    MEASURE_CGROUP_MEMORY,
    MEASURE_MEMORY_PRESSURE,
    MEASURE_OOM_KILLS,

    MEASURE_IO,
    MEASURE_CPU_LIMIT,
    MEASURE_MEMORY_LIMIT,
    MEASURE_BUDGET_LEVEL, /* a host's BudgetLevel; its quantum is a CPU sample at the full rate */

    /* A host's observed seconds. */
    MEASURE_CPU_OBSERVED,
    MEASURE_WAITING_OBSERVED,
    MEASURE_PEAKS_OBSERVED,
    MEASURE_RESOURCES_OBSERVED,
} Measure;

static inline bool measure_is_of_samples(Measure measure)
{
    return measure < MEASURE_THROTTLED;
}

static inline bool measure_is_of_memory(Measure measure)
{
    return measure >= MEASURE_RESIDENT && measure <= MEASURE_OOM_KILLS;
}

static inline bool measure_is_observed_time(Measure measure)
{
    return measure >= MEASURE_CPU_OBSERVED;
}

/* How finely a time is known, in seconds. All but the first are the history's slots. */
enum { STEP_SECOND = 1, STEP_10_MINUTES = 600, STEP_HOUR = 3600, STEP_DAY = 86400 };

typedef struct SeriesKey {
    Measure measure;
    StringId host, cgroup;
    StringId name; /* of the program or the parent */
    WaitKind wait;
} SeriesKey;

/* An amount that is spread evenly over a span. */
typedef struct Point {
    Span span;
    float amount;
    uint32_t step;
} Point;

typedef struct Series {
    SeriesKey key;
    VEC(Point) points; /* in no order; they may overlap */
    double total;      /* of their amounts */
    double quantum;    /* the amount that one sample stands for; 0 if it is not sampled */
    bool of_kernel;    /* its program is a kernel thread */
} Series;

/* All zeros is an empty set. */
typedef struct SeriesSet {
    Strings strings;
    CgroupNames cgroup_names;
    VEC(Series) list;
    Index index;
} SeriesSet;

void series_set_deinit(SeriesSet *set);

/* Returns the position of a series, which it makes if need be, or -ENOMEM. */
int series_set_add(SeriesSet *set, SeriesKey key);

/* NULL if there is none. */
const Series *series_set_find(const SeriesSet *set, SeriesKey key);

/* The series of the time in which another was observed, or NULL. */
const Series *series_observed(const SeriesSet *set, SeriesKey key);

/* Returns 0 or -ENOMEM. */
int series_add_point(Series *series, Span span, double amount, uint32_t step);

/* The part of a point's amount that falls in a span. */
double point_amount_within(const Point *point, Span span);

/* The mean rate in a span, from the points of at most `step`. It is 0 if none was observed. */
double series_rate(const SeriesSet *set, SeriesKey key, Span span, uint32_t step);

/* The most that a host's daemon gave up for its CPU budget at any time in a span. */
BudgetLevel series_budget_level(const SeriesSet *set, StringId host, Span span);

/* What one observation in a series of samples stood for at a level, as Series.quantum does. */
double series_quantum_at(const SeriesSet *set, const Series *series, BudgetLevel level);

static inline const char *series_text(const SeriesSet *set, StringId id)
{
    return strings_get(&set->strings, id);
}

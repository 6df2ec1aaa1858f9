/* A time at which one series was unusually high. */
#pragma once

#include "query/findings/finding.h"
#include "query/findings/series/series.h"

#define NO_CAUSE UINT32_MAX
#define WORKING_CORES 0.01   /* a program that used less did next to nothing */
#define STARVED_THREADS 0.25 /* so many more that wait for a CPU make a program a victim */

typedef struct Anomaly {
    SeriesKey key;
    Span span;
    Span high, low; /* the busy and the quiet time whose stacks are compared; `low` may be zeros */
    uint32_t step;  /* how finely those are known */
    double before, during;
    double excess; /* the amount above the usual rate */
    Shape shape;
    bool of_kernel;
    bool needs_function; /* it is too slight to count, unless one function grew out of proportion */
    bool is_new_job;     /* its program did next to nothing before it */

    uint32_t cause; /* the position of the anomaly that explains it, or NO_CAUSE */
    bool dismissed; /* it is about to be taken out */
} Anomaly;

typedef VEC(Anomaly) AnomalyList;

static inline double anomaly_rise(const Anomaly *anomaly)
{
    return anomaly->during - anomaly->before;
}

static inline bool anomaly_is(const Anomaly *anomaly, Measure measure)
{
    return anomaly->key.measure == measure;
}

static inline bool anomaly_is_of_memory(const Anomaly *anomaly)
{
    return measure_is_of_memory(anomaly->key.measure);
}

/* How far its ends may be from the true ones. Resources are read every 10 s, as a rule. */
static inline uint64_t anomaly_blur_ns(const Anomaly *anomaly)
{
    return MAX(anomaly->step, measure_is_of_samples(anomaly->key.measure) ? 2U : 10U) * NS_PER_S;
}

static inline bool anomalies_share_program(const Anomaly *a, const Anomaly *b)
{
    return a->key.host == b->key.host && a->key.cgroup == b->key.cgroup &&
           a->key.name == b->key.name;
}

static inline bool anomalies_share_series(const Anomaly *a, const Anomaly *b)
{
    return anomalies_share_program(a, b) && a->key.measure == b->key.measure &&
           a->key.wait == b->key.wait;
}

/* By their start, for qsort(). */
static inline int anomalies_compare(const void *left, const void *right)
{
    const Anomaly *a = left, *b = right;
    return COMPARE(a->span.start_ns, b->span.start_ns)
               ?: COMPARE(a->key.measure, b->key.measure) ?: COMPARE(b->excess, a->excess);
}

#include "query/findings/detection/ordinary.h"

#include <math.h>

#include "common/base/shell.h"
#include "common/base/text.h"
#include "query/findings/series/thresholds.h"

#define NEW_JOB_THREADS 2       /* fewer that await a peer are a download or a health check */
#define NEW_JOB_CPU_EXCESS 1.8  /* times the threshold: a job may compress a log */
#define NEW_JOB_MEMORY_FLOORS 4 /* any program needs some memory to start with */
#define LOOK_BACK_STEPS UINT64_C(120)

static double cores_in(const SeriesSet *set, const Anomaly *anomaly, Span span)
{
    SeriesKey key = {MEASURE_CPU, anomaly->key.host, anomaly->key.cgroup,
                     .name = anomaly->key.name};
    return series_rate(set, key, span, STEP_DAY);
}

static bool is_new_job(const SeriesSet *set, const Anomaly *anomaly)
{
    SeriesKey key = {MEASURE_PROGRAM_STARTS, anomaly->key.host, anomaly->key.cgroup,
                     .name = anomaly->key.name};
    Span start = span_around(anomaly->span.start_ns, 2 * anomaly_blur_ns(anomaly));
    return series_rate(set, key, start, STEP_DAY) > 0 &&
           cores_in(set, anomaly, anomaly->low) < WORKING_CORES &&
           anomaly->before < anomaly->during / 10;
}

/* A job or a shell that sleeps, or awaits its child or its pipe, does what it was started for. */
static bool is_ordinary_wait(const SeriesSet *set, const Anomaly *anomaly)
{
    WaitKind wait = anomaly->key.wait;
    if (wait == WAIT_NETWORK)
        return anomaly->is_new_job && anomaly_rise(anomaly) < NEW_JOB_THREADS;
    return wait_is_passive(wait) &&
           (anomaly->is_new_job || anomaly->shape == SHAPE_ENDING ||
            name_is_of_shell(series_text(set, anomaly->key.name)) ||
            (wait == WAIT_CHILD && anomaly_rise(anomaly) < NEW_JOB_THREADS &&
             cores_in(set, anomaly, anomaly->low) == 0));
}

static bool is_page_cache(const SeriesSet *set, const Anomaly *anomaly)
{
    SeriesKey key = {MEASURE_IO, anomaly->key.host, .cgroup = anomaly->key.cgroup};
    return series_rate(set, key, anomaly->span, STEP_DAY) * span_seconds(anomaly->span) >=
           anomaly_rise(anomaly) / 2;
}

static Threshold threshold_for(const SeriesSet *set, const Anomaly *anomaly)
{
    return threshold_of(set, series_set_find(set, anomaly->key));
}

/* A JVM reserves its heap at once, and touches it bit by bit until it has been round it. */
static bool is_heap_warming_up(const SeriesSet *set, const Anomaly *anomaly)
{
    if (anomaly->shape != SHAPE_DRIFT || !text_equal(series_text(set, anomaly->key.name), "java"))
        return false;
    Span after = {anomaly->span.end_ns + anomaly_blur_ns(anomaly), UINT64_MAX};
    double level = series_rate(set, anomaly->key, after, STEP_DAY);
    return fabs(level - anomaly->during) < anomaly_rise(anomaly) / 4;
}

static bool is_ordinary(const SeriesSet *set, const Anomaly *anomaly)
{
    switch (anomaly->key.measure) {
    case MEASURE_CPU:
        return anomaly->is_new_job &&
               anomaly->excess < NEW_JOB_CPU_EXCESS * threshold_for(set, anomaly).excess;
    case MEASURE_WAITING:
        return is_ordinary_wait(set, anomaly);
    case MEASURE_RESIDENT:
        return ((anomaly->is_new_job && anomaly->shape != SHAPE_DRIFT) ||
                is_heap_warming_up(set, anomaly)) &&
               anomaly->during < NEW_JOB_MEMORY_FLOORS * threshold_for(set, anomaly).floor;
    case MEASURE_CGROUP_MEMORY:
        return is_page_cache(set, anomaly);
    default:
        return false;
    }
}

static bool anomaly_refines(const Anomaly *fine, const Anomaly *coarse)
{
    return fine->step < coarse->step && !fine->dismissed && anomalies_share_series(fine, coarse) &&
           spans_overlap(fine->span, coarse->span);
}

/*
 * One rise may be found on a coarse grid and on a finer one. The finer anomalies are kept if they
 * hold half of its excess. Otherwise the coarse one is, and they only make its start more exact.
 */
static void choose_grid(Anomaly *coarse, AnomalyList *anomalies)
{
    double excess = 0;
    VEC_FOREACH (fine, anomalies)
        if (anomaly_refines(fine, coarse))
            excess += fine->excess;
    coarse->dismissed = excess >= coarse->excess / 2;
    Span start = span_around(coarse->span.start_ns, anomaly_blur_ns(coarse));
    VEC_FOREACH (fine, anomalies) {
        if (coarse->dismissed || !anomaly_refines(fine, coarse) ||
            fine->during > coarse->during + anomaly_rise(coarse))
            continue;
        fine->dismissed = true;
        if (span_holds(start, fine->span.start_ns) && fine->span.start_ns < coarse->span.end_ns)
            coarse->span.start_ns = fine->span.start_ns;
    }
}

/*
 * An incident lowers other series, most often its victims' CPU time. Their fall ends a time that
 * looks high, and their recovery starts one.
 */
static bool is_edge_of_dip(const SeriesSet *set, const Anomaly *anomaly, const Anomaly *other)
{
    if (other == anomaly || other->dismissed || other->key.host != anomaly->key.host ||
        other->shape == SHAPE_ENDING)
        return false;
    uint64_t blur_ns = anomaly_blur_ns(anomaly) + anomaly_blur_ns(other);
    if (anomaly->shape == SHAPE_ENDING)
        return span_holds(span_around(anomaly->span.end_ns, blur_ns), other->span.start_ns);
    if (other->span.start_ns + blur_ns >= anomaly->span.start_ns ||
        !span_holds(span_around(other->span.end_ns, blur_ns), anomaly->span.start_ns))
        return false;
    if (wait_is_passive(anomaly->key.wait) && anomalies_share_program(anomaly, other))
        return true;
    Span earlier = span_around(other->span.start_ns, LOOK_BACK_STEPS * other->step * NS_PER_S);
    earlier.end_ns = other->span.start_ns;
    return series_rate(set, anomaly->key, earlier, STEP_DAY) >
           anomaly->before + anomaly_rise(anomaly) / 2;
}

void anomalies_drop_ordinary(const SeriesSet *set, AnomalyList *anomalies)
{
    VEC_FOREACH (anomaly, anomalies) {
        anomaly->is_new_job = is_new_job(set, anomaly);
        anomaly->dismissed |= is_ordinary(set, anomaly);
    }
    VEC_SORT(anomalies, anomalies_compare);
    VEC_FOREACH (anomaly, anomalies)
        if (anomaly->step > STEP_SECOND && !anomaly->dismissed)
            choose_grid(anomaly, anomalies);
    VEC_FOREACH (anomaly, anomalies)
        VEC_FOREACH (other, anomalies)
            anomaly->dismissed = anomaly->dismissed || is_edge_of_dip(set, anomaly, other);

    size_t kept = 0;
    VEC_FOREACH (anomaly, anomalies)
        if (!anomaly->dismissed)
            anomalies->items[kept++] = *anomaly;
    anomalies->count = kept;
    VEC_SORT(anomalies, anomalies_compare);
}

#include "query/findings/detection/victims.h"

#define MIN_RATIO 3.0   /* by which the waiting must grow */
#define MIN_SECONDS 4.0 /* that it must add up to, above the usual */

static bool takes_a_cpu(const Anomaly *anomaly)
{
    return anomaly_is(anomaly, MEASURE_CPU) && anomaly->is_new_job &&
           anomaly->step == STEP_SECOND && anomaly->low.end_ns > 0;
}

/* Passes that are far apart tell too little of who waited for a short job. */
static bool has_all_passes(const SeriesSet *set, const Anomaly *job)
{
    return series_budget_level(set, job->key.host, job->span) < BUDGET_FEW_PASSES &&
           series_budget_level(set, job->key.host, job->low) < BUDGET_FEW_PASSES;
}

static bool may_be_victim(const Series *series, const Anomaly *job)
{
    return series->key.wait == WAIT_CPU && series->key.host == job->key.host &&
           series->key.cgroup != job->key.cgroup && series->total >= MIN_SECONDS;
}

static bool is_known(const AnomalyList *anomalies, const Anomaly *wait)
{
    VEC_FOREACH (other, anomalies)
        if (anomalies_share_series(other, wait) && spans_overlap(other->span, wait->span))
            return true;
    return false;
}

/* A program that did not run before is another new job, and no victim. */
static bool ran_before(const SeriesSet *set, const Anomaly *wait)
{
    SeriesKey key = {MEASURE_CPU, wait->key.host, wait->key.cgroup, .name = wait->key.name};
    return series_rate(set, key, wait->low, STEP_SECOND) >= WORKING_CORES;
}

static int add_if_starved(const SeriesSet *set, SeriesKey key, const Anomaly *job,
                          AnomalyList *anomalies)
{
    Anomaly wait = {key,
                    job->span,
                    job->high,
                    job->low,
                    STEP_SECOND,
                    .during = series_rate(set, key, job->span, STEP_SECOND),
                    .shape = job->shape,
                    .cause = NO_CAUSE};
    if (wait.during < STARVED_THREADS)
        return 0;
    wait.before = series_rate(set, key, job->low, STEP_SECOND);
    wait.excess = anomaly_rise(&wait) * span_seconds(wait.span);
    if (anomaly_rise(&wait) < STARVED_THREADS || wait.during < MIN_RATIO * wait.before ||
        wait.excess < MIN_SECONDS || !ran_before(set, &wait) || is_known(anomalies, &wait))
        return 0;
    return VEC_PUSH(anomalies, wait);
}

int victims_add(const SeriesSet *set, AnomalyList *anomalies)
{
    for (size_t i = 0, count = anomalies->count; i < count; i++) {
        Anomaly job = anomalies->items[i];
        if (!takes_a_cpu(&job) || !has_all_passes(set, &job))
            continue;
        VEC_FOREACH (series, &set->list)
            if (may_be_victim(series, &job))
                TRY(add_if_starved(set, series->key, &job, anomalies));
    }
    VEC_SORT(anomalies, anomalies_compare);
    return 0;
}

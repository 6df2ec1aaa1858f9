#include "query/findings/diagnosis/incidents.h"

#include <math.h>

#include "query/findings/detection/schedule.h"
#include "query/findings/diagnosis/causes.h"
#include "query/findings/series/thresholds.h"

#define ALIKE_RATIO 3.0    /* two occurrences are alike if their sizes are within this factor */
#define BURSTY_SHARE 0.6   /* of the span, over which the bursts of a bursty program are spread */
#define KNOWN_WEIGHT 0.25  /* of what keeps a schedule, or was there at the span's start */
#define KILL_SEVERITY 20.0 /* as that of a core for 400 s */

enum { BURSTY_MIN_BURSTS = 8, SEVERITY_MAX_SECONDS = 3600 };

typedef struct Grouping {
    const AnomalyList *anomalies;
    Span covered;
    IncidentList *out;
    VEC(double) severities; /* by anomaly: a first cause has its effects' too */
    VEC(bool) taken;        /* by anomaly: it is in an incident, or is an effect */
    U32Vec alike;           /* the anomalies that may be repeats of one */
    U64Vec times;           /* their starts */
    VEC(bool) on_time;      /* whether each keeps the schedule */
} Grouping;

static void grouping_deinit(Grouping *grouping)
{
    VEC_DEINIT(&grouping->severities);
    VEC_DEINIT(&grouping->taken);
    VEC_DEINIT(&grouping->alike);
    VEC_DEINIT(&grouping->times);
    VEC_DEINIT(&grouping->on_time);
}

void incident_list_deinit(IncidentList *list)
{
    VEC_FOREACH (incident, list)
        VEC_DEINIT(&incident->occurrences);
    VEC_DEINIT(list);
}

/* How bad a moment of it is, where 1 is one more busy core. */
static double intensity_of(const Anomaly *anomaly)
{
    double rise = MAX(anomaly_rise(anomaly), 0);
    switch (anomaly->key.measure) {
    case MEASURE_WAITING:
        return sqrt(rise) *
               (wait_is_passive(anomaly->key.wait) || anomaly->key.wait == WAIT_CPU ? 0.3 : 0.7);
    case MEASURE_STARTS:
        return sqrt(rise / 50);
    case MEASURE_CGROUP_CPU:
        return anomaly->cause == NO_CAUSE ? rise : 0;
    case MEASURE_RESIDENT:
    case MEASURE_CGROUP_MEMORY:
        return sqrt(rise / (1024 * MIB));
    case MEASURE_THROTTLED:
    case MEASURE_MEMORY_PRESSURE:
        return 1.5 * rise;
    default:
        return rise;
    }
}

/* Length counts less than height, or a small lasting change would bury every outage. */
double anomaly_severity(const Anomaly *anomaly)
{
    if (anomaly_is(anomaly, MEASURE_OOM_KILLS))
        return KILL_SEVERITY;
    bool is_old = anomaly->shape == SHAPE_ENDING || anomaly->shape == SHAPE_CONSTANT;
    return intensity_of(anomaly) * sqrt(MIN(span_seconds(anomaly->span), SEVERITY_MAX_SECONDS)) *
           (is_old ? KNOWN_WEIGHT : 1);
}

/* A run that the span's start or end cuts short is known by its height alone. */
static bool are_alike(const Anomaly *a, const Anomaly *b)
{
    bool is_cut = a->shape != SHAPE_SPIKE || b->shape != SHAPE_SPIKE;
    double ratio = is_cut ? anomaly_rise(a) / anomaly_rise(b) : a->excess / b->excess;
    double lengths = span_seconds(a->span) / span_seconds(b->span);
    if ((a->shape != SHAPE_SPIKE && lengths > ALIKE_RATIO) ||
        (b->shape != SHAPE_SPIKE && lengths < 1 / ALIKE_RATIO))
        return false;
    return anomalies_share_series(a, b) && ratio <= ALIKE_RATIO && ratio >= 1 / ALIKE_RATIO;
}

/*
 * Lists the first causes that are like the one at `position`, and in no incident yet. Returns the
 * coarsest of their steps, or -ENOMEM.
 */
static int list_alike(Grouping *grouping, uint32_t position)
{
    const Anomaly *all = grouping->anomalies->items;
    uint32_t step = STEP_SECOND;
    grouping->alike.count = grouping->times.count = 0;
    for (uint32_t i = 0; i < grouping->anomalies->count; i++) {
        if (grouping->taken.items[i] || (i != position && !are_alike(&all[position], &all[i])))
            continue;
        TRY(VEC_PUSH(&grouping->alike, i));
        TRY(VEC_PUSH(&grouping->times, all[i].span.start_ns));
        step = MAX(step, measure_is_of_samples(all[i].key.measure)
                             ? all[i].step
                             : (uint32_t)(anomaly_blur_ns(&all[i]) / NS_PER_S));
    }
    return (int)step;
}

/* A program that has such bursts all the time, at no set times, simply works that way. */
static bool is_bursty(const Grouping *grouping, const Incident *incident)
{
    const SpanList *bursts = &incident->occurrences;
    Span spread = {bursts->items[0].start_ns, bursts->items[bursts->count - 1].end_ns};
    return incident->period_ns == 0 && bursts->count >= BURSTY_MIN_BURSTS &&
           span_seconds(spread) >= BURSTY_SHARE * span_seconds(grouping->covered) &&
           !anomaly_is(&grouping->anomalies->items[incident->cause], MEASURE_OOM_KILLS);
}

/* If there is a schedule, those that are off it stay for another incident. */
static int add_incident(Grouping *grouping, uint32_t position)
{
    uint32_t step = TRY(list_alike(grouping, position));
    TRY(VEC_PUSH(grouping->out, (Incident){0}));
    Incident *incident = &grouping->out->items[grouping->out->count - 1];
    incident->period_ns =
        schedule_find(grouping->times.items, grouping->times.count, step, grouping->on_time.items);
    for (size_t i = 0; i < grouping->alike.count; i++) {
        uint32_t anomaly = grouping->alike.items[i];
        Span span = grouping->anomalies->items[anomaly].span;
        if (incident->period_ns > 0 && !grouping->on_time.items[i] &&
            grouping->anomalies->items[anomaly].shape != SHAPE_ENDING)
            continue;
        grouping->taken.items[anomaly] = true;
        TRY(span_list_add(&incident->occurrences, span));
        if (grouping->severities.items[anomaly] >= incident->severity) {
            incident->severity = grouping->severities.items[anomaly];
            incident->cause = anomaly;
        }
    }
    if (is_bursty(grouping, incident)) {
        VEC_DEINIT(&incident->occurrences);
        grouping->out->count--;
    } else if (incident->period_ns > 0) {
        incident->severity *= KNOWN_WEIGHT;
    }
    return 0;
}

static int compare_incidents(const void *left, const void *right)
{
    const Incident *a = left, *b = right;
    return COMPARE(b->severity, a->severity) ?: COMPARE(a->cause, b->cause);
}

int incidents_make(const AnomalyList *anomalies, Span covered, IncidentList *out)
{
    CLEANUP(grouping_deinit)
    Grouping grouping = {.anomalies = anomalies, .covered = covered, .out = out};
    TRY(VEC_EXTEND(&grouping.severities, anomalies->count));
    TRY(VEC_EXTEND(&grouping.taken, anomalies->count));
    TRY(VEC_EXTEND(&grouping.on_time, anomalies->count));
    for (uint32_t i = 0; i < anomalies->count; i++) {
        grouping.severities.items[causes_root(anomalies, i)] +=
            anomaly_severity(&anomalies->items[i]);
        grouping.taken.items[i] = anomalies->items[i].cause != NO_CAUSE;
    }
    for (uint32_t i = 0; i < anomalies->count; i++)
        while (!grouping.taken.items[i])
            TRY(add_incident(&grouping, i));
    VEC_SORT(out, compare_incidents);
    return 0;
}

#include "query/findings/diagnosis/diagnosis.h"

#include <math.h>

#include "query/findings/diagnosis/causes.h"

#define NEIGHBOUR_MIN_CORES 0.1
#define NEIGHBOUR_MIN_RATIO 5 /* a program whose use grows this much had hardly been there */

bool diagnosis_has_effect(const Diagnosis *diagnosis, const Anomaly *anomaly)
{
    uint32_t position = (uint32_t)(anomaly - diagnosis->anomalies->items);
    return anomaly != diagnosis->cause &&
           causes_root(diagnosis->anomalies, position) == diagnosis->incident->cause;
}

const Anomaly *diagnosis_victim(const Diagnosis *diagnosis)
{
    if (diagnosis->cause->key.wait == WAIT_CPU)
        return diagnosis->cause;
    const Anomaly *victim = NULL;
    VEC_FOREACH (anomaly, diagnosis->anomalies) {
        bool is_culprit = anomaly->key.name == diagnosis->attribution.program &&
                          anomaly->key.cgroup == diagnosis->attribution.cgroup;
        if (anomaly->key.wait == WAIT_CPU && diagnosis_has_effect(diagnosis, anomaly) &&
            !is_culprit && !anomaly->is_new_job && (!victim || anomaly->excess > victim->excess))
            victim = anomaly;
    }
    return victim;
}

/* A kill counts in each cgroup above its own too, so the anomalies do not add up. */
double diagnosis_kills(const Diagnosis *diagnosis)
{
    double kills = 0;
    VEC_FOREACH (anomaly, diagnosis->anomalies)
        if (anomaly_is(anomaly, MEASURE_OOM_KILLS) &&
            (anomaly == diagnosis->cause || diagnosis_has_effect(diagnosis, anomaly)))
            kills = MAX(kills, round(anomaly->excess));
    return kills;
}

bool diagnosis_has_neighbour(const Diagnosis *diagnosis)
{
    const Attribution *found = &diagnosis->attribution;
    return diagnosis->cause->key.wait == WAIT_CPU && found->has_risen &&
           found->during - found->before >= NEIGHBOUR_MIN_CORES;
}

static bool starves_a_victim(const Diagnosis *diagnosis)
{
    const Anomaly *victim = diagnosis_victim(diagnosis);
    return victim && anomaly_rise(victim) >= STARVED_THREADS &&
           diagnosis->cause->during >= NEIGHBOUR_MIN_RATIO * diagnosis->cause->before;
}

static void set_figures(Finding *finding, FindingKind kind, EvidenceKind evidence,
                        const Anomaly *anomaly, const char *unit, double scale)
{
    finding->kind = kind;
    finding->evidence.kind = evidence;
    finding->unit = unit;
    finding->before = anomaly->shape == SHAPE_CONSTANT ? NAN : scale * anomaly->before;
    finding->during = scale * anomaly->during;
}

static void set_kind(const Diagnosis *diagnosis, Finding *finding)
{
    const Anomaly *cause = diagnosis->cause;
    switch (cause->key.measure) {
    case MEASURE_STARTS:
        return set_figures(finding, FINDING_CHURN, EVIDENCE_PARENTS, cause, "processes/s", 1);
    case MEASURE_WAITING:
        if (cause->key.wait == WAIT_CPU)
            return set_figures(finding, FINDING_CONTENTION, EVIDENCE_PROGRAMS, cause, "threads", 1);
        return set_figures(finding, FINDING_WAITING, EVIDENCE_FUNCTIONS, cause, "threads", 1);
    case MEASURE_THROTTLED:
        return set_figures(finding, FINDING_THROTTLED, EVIDENCE_CGROUP_RESOURCES, cause, "percent",
                           100);
    case MEASURE_STEAL:
        return set_figures(finding, FINDING_CONTENTION, EVIDENCE_CGROUP_RESOURCES, cause, "cores",
                           1);
    case MEASURE_RESIDENT:
        return set_figures(finding, FINDING_MEMORY, EVIDENCE_PROCESS_RESOURCES, cause, "bytes", 1);
    case MEASURE_CGROUP_MEMORY:
        return set_figures(finding, FINDING_MEMORY, EVIDENCE_CGROUP_RESOURCES, cause, "bytes", 1);
    case MEASURE_MEMORY_PRESSURE:
        return set_figures(finding, FINDING_MEMORY, EVIDENCE_CGROUP_RESOURCES, cause, "percent",
                           100);
    case MEASURE_OOM_KILLS:
        return set_figures(finding, FINDING_MEMORY, EVIDENCE_CGROUP_RESOURCES, cause, "kills",
                           diagnosis_kills(diagnosis) / cause->during);
    default:
        return set_figures(finding, starves_a_victim(diagnosis) ? FINDING_CONTENTION : FINDING_CPU,
                           EVIDENCE_FUNCTIONS, cause, "cores", 1);
    }
}

/*
 * The program that the stacks point to is not to blame for a wait for a CPU unless its use rose,
 * and never for time that a hypervisor stole.
 */
static void set_culprit(const Diagnosis *diagnosis, Finding *finding)
{
    const Anomaly *cause = diagnosis->cause;
    Attribution found = diagnosis->attribution;
    StringId cgroup = cause->key.cgroup;
    if (diagnosis_has_neighbour(diagnosis))
        cgroup = found.cgroup;
    else if (cause->key.wait == WAIT_CPU || anomaly_is(cause, MEASURE_STEAL))
        found = (Attribution){.program = cause->key.name};
    else if (anomaly_is(cause, MEASURE_STARTS))
        found = (Attribution){.program = found.program};

    const SeriesSet *set = diagnosis->set;
    bool is_storm = anomaly_is(cause, MEASURE_STARTS);
    finding->host = series_text(set, cause->key.host);
    finding->cgroup = series_text(set, cgroup);
    finding->program = series_text(set, found.program ?: is_storm ? 0 : cause->key.name);
    finding->parent = series_text(set, is_storm ? cause->key.name : 0);
    finding->function = series_text(set, found.function);
    finding->file = series_text(set, found.file);
    finding->line = found.line;
    finding->caller = series_text(set, found.caller);
    finding->on = series_text(set, found.on);
    finding->build_id = series_text(set, found.build_id);
}

void diagnosis_describe(const Diagnosis *diagnosis, Finding *finding)
{
    const Anomaly *cause = diagnosis->cause, *victim = diagnosis_victim(diagnosis);
    const SpanList *occurrences = &diagnosis->incident->occurrences;
    finding->shape = cause->shape;
    finding->span =
        (Span){occurrences->items[0].start_ns, occurrences->items[occurrences->count - 1].end_ns};
    finding->period_ns = diagnosis->incident->period_ns;
    finding->wait = cause->key.wait;
    finding->victim = series_text(diagnosis->set, victim ? victim->key.name : 0);
    finding->victim_cgroup = series_text(diagnosis->set, victim ? victim->key.cgroup : 0);
    finding->evidence = (Evidence){.before = cause->low, .during = cause->high};
    set_kind(diagnosis, finding);
    set_culprit(diagnosis, finding);
    if (anomaly_is(cause, MEASURE_CGROUP_CPU))
        finding->evidence.kind = EVIDENCE_PROGRAMS;
}

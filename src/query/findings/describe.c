#include "query/findings/describe.h"

#include <math.h>

#include "query/findings/causes.h"

#define NEIGHBOUR_MIN_CORES 0.1
#define STARVED_THREADS 0.25
#define INTRUDER_RATIO 5 /* a program whose use grows this much had hardly been there */

bool dossier_has_effect(const Dossier *dossier, const Episode *episode)
{
    uint32_t position = (uint32_t)(episode - dossier->episodes->items);
    return episode != dossier->cause &&
           causes_root(dossier->episodes, position) == dossier->incident->cause;
}

const Episode *dossier_victim(const Dossier *dossier)
{
    if (dossier->cause->key.wait == WAIT_CPU)
        return dossier->cause;
    const Episode *victim = NULL;
    VEC_FOREACH (episode, dossier->episodes) {
        bool is_culprit = episode->key.name == dossier->attribution.program &&
                          episode->key.cgroup == dossier->attribution.cgroup;
        if (episode->key.wait == WAIT_CPU && dossier_has_effect(dossier, episode) && !is_culprit &&
            !episode->is_newcomer && (!victim || episode->excess > victim->excess))
            victim = episode;
    }
    return victim;
}

/* A kill counts in each cgroup above its own too, so the episodes do not add up. */
double dossier_kills(const Dossier *dossier)
{
    double kills = 0;
    VEC_FOREACH (episode, dossier->episodes)
        if (episode_is(episode, MEASURE_OOM_KILLS) &&
            (episode == dossier->cause || dossier_has_effect(dossier, episode)))
            kills = MAX(kills, round(episode->excess));
    return kills;
}

bool dossier_has_neighbour(const Dossier *dossier)
{
    const Attribution *found = &dossier->attribution;
    return dossier->cause->key.wait == WAIT_CPU && found->has_risen &&
           found->during - found->before >= NEIGHBOUR_MIN_CORES;
}

static bool starves_a_victim(const Dossier *dossier)
{
    const Episode *victim = dossier_victim(dossier);
    return victim && episode_rise(victim) >= STARVED_THREADS &&
           dossier->cause->during >= INTRUDER_RATIO * dossier->cause->before;
}

static void set_figures(Finding *finding, FindingKind kind, EvidenceKind evidence,
                        const Episode *episode, const char *unit, double scale)
{
    finding->kind = kind;
    finding->evidence.kind = evidence;
    finding->unit = unit;
    finding->before = episode->shape == SHAPE_CONSTANT ? NAN : scale * episode->before;
    finding->during = scale * episode->during;
}

static void set_kind(const Dossier *dossier, Finding *finding)
{
    const Episode *cause = dossier->cause;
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
                           dossier_kills(dossier) / cause->during);
    default:
        return set_figures(finding, starves_a_victim(dossier) ? FINDING_CONTENTION : FINDING_CPU,
                           EVIDENCE_FUNCTIONS, cause, "cores", 1);
    }
}

/* What was attributed is only a bystander where no neighbour rose, or the hypervisor is the cause.
 */
static void set_culprit(const Dossier *dossier, Finding *finding)
{
    const Episode *cause = dossier->cause;
    Attribution found = dossier->attribution;
    StringId cgroup = cause->key.cgroup;
    if (dossier_has_neighbour(dossier))
        cgroup = found.cgroup;
    else if (cause->key.wait == WAIT_CPU || episode_is(cause, MEASURE_STEAL))
        found = (Attribution){.program = cause->key.name};
    else if (episode_is(cause, MEASURE_STARTS))
        found = (Attribution){.program = found.program};

    const SeriesSet *set = dossier->set;
    bool is_storm = episode_is(cause, MEASURE_STARTS);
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

void dossier_describe(const Dossier *dossier, Finding *finding)
{
    const Episode *cause = dossier->cause, *victim = dossier_victim(dossier);
    const SpanList *occurrences = &dossier->incident->occurrences;
    finding->shape = cause->shape;
    finding->span =
        (Span){occurrences->items[0].start_ns, occurrences->items[occurrences->count - 1].end_ns};
    finding->period_ns = dossier->incident->period_ns;
    finding->wait = cause->key.wait;
    finding->victim = series_text(dossier->set, victim ? victim->key.name : 0);
    finding->victim_cgroup = series_text(dossier->set, victim ? victim->key.cgroup : 0);
    finding->evidence = (Evidence){.before = cause->low, .during = cause->high};
    set_kind(dossier, finding);
    set_culprit(dossier, finding);
    if (episode_is(cause, MEASURE_CGROUP_CPU))
        finding->evidence.kind = EVIDENCE_PROGRAMS;
}

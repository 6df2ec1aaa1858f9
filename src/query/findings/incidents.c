#include "query/findings/incidents.h"

#include <math.h>

#include "query/findings/causes.h"
#include "query/findings/schedule.h"
#include "query/findings/thresholds.h"

#define ALIKE_RATIO 3.0      /* two occurrences are alike if their sizes are within this factor */
#define HABIT_SHARE 0.6      /* of the span, over which a habit's bursts are spread */
#define FAMILIAR_WEIGHT 0.25 /* of what keeps a schedule, or was there at the span's start */
#define KILL_GRAVITY 20.0    /* as that of a core for 400 s */

enum { HABIT_MIN_BURSTS = 8, GRAVITY_MAX_SECONDS = 3600 };

typedef struct Grouping {
    const EpisodeList *episodes;
    Span covered;
    IncidentList *out;
    VEC(double) gravities; /* by episode: a first cause has its effects' too */
    VEC(bool) taken;       /* by episode */
    U32Vec alike;
    U64Vec times;
    VEC(bool) on_time; /* beside those two */
} Grouping;

static void grouping_deinit(Grouping *grouping)
{
    VEC_DEINIT(&grouping->gravities);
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
static double intensity_of(const Episode *episode)
{
    double rise = episode_rise(episode);
    switch (episode->key.measure) {
    case MEASURE_WAITING:
        return sqrt(rise) *
               (wait_is_passive(episode->key.wait) || episode->key.wait == WAIT_CPU ? 0.3 : 0.7);
    case MEASURE_STARTS:
        return sqrt(rise / 50);
    case MEASURE_CGROUP_CPU:
        return episode->cause == NO_CAUSE ? rise : 0;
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
double episode_gravity(const Episode *episode)
{
    if (episode_is(episode, MEASURE_OOM_KILLS))
        return KILL_GRAVITY;
    bool is_old = episode->shape == SHAPE_ENDING || episode->shape == SHAPE_CONSTANT;
    return intensity_of(episode) * sqrt(MIN(span_seconds(episode->span), GRAVITY_MAX_SECONDS)) *
           (is_old ? FAMILIAR_WEIGHT : 1);
}

/* A run that the span's start or end cuts short is known by its height alone. */
static bool are_alike(const Episode *a, const Episode *b)
{
    bool is_cut = a->shape != SHAPE_SPIKE || b->shape != SHAPE_SPIKE;
    double ratio = is_cut ? episode_rise(a) / episode_rise(b) : a->excess / b->excess;
    double lengths = span_seconds(a->span) / span_seconds(b->span);
    if ((a->shape != SHAPE_SPIKE && lengths > ALIKE_RATIO) ||
        (b->shape != SHAPE_SPIKE && lengths < 1 / ALIKE_RATIO))
        return false;
    return episodes_share_series(a, b) && ratio <= ALIKE_RATIO && ratio >= 1 / ALIKE_RATIO;
}

/* Lists the first causes that are like one and not yet taken. Returns the coarsest of their steps.
 */
static int list_alike(Grouping *grouping, uint32_t position)
{
    const Episode *all = grouping->episodes->items;
    uint32_t step = STEP_SECOND;
    grouping->alike.count = grouping->times.count = 0;
    for (uint32_t i = 0; i < grouping->episodes->count; i++) {
        if (grouping->taken.items[i] || (i != position && !are_alike(&all[position], &all[i])))
            continue;
        TRY(VEC_PUSH(&grouping->alike, i));
        TRY(VEC_PUSH(&grouping->times, all[i].span.start_ns));
        step = MAX(step, all[i].key.measure >= MEASURE_THROTTLED
                             ? (uint32_t)(episode_blur_ns(&all[i]) / NS_PER_S)
                             : all[i].step);
    }
    return (int)step;
}

/* A program that has such bursts all the time, at no set times, simply works that way. */
static bool is_habit(const Grouping *grouping, const Incident *incident)
{
    const SpanList *bursts = &incident->occurrences;
    Span spread = {bursts->items[0].start_ns, bursts->items[bursts->count - 1].end_ns};
    return incident->period_ns == 0 && bursts->count >= HABIT_MIN_BURSTS &&
           span_seconds(spread) >= HABIT_SHARE * span_seconds(grouping->covered) &&
           !episode_is(&grouping->episodes->items[incident->cause], MEASURE_OOM_KILLS);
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
        uint32_t episode = grouping->alike.items[i];
        Span span = grouping->episodes->items[episode].span;
        if (incident->period_ns > 0 && !grouping->on_time.items[i] &&
            grouping->episodes->items[episode].shape != SHAPE_ENDING)
            continue;
        grouping->taken.items[episode] = true;
        TRY(span_list_add(&incident->occurrences, span));
        if (grouping->gravities.items[episode] >= incident->gravity) {
            incident->gravity = grouping->gravities.items[episode];
            incident->cause = episode;
        }
    }
    if (is_habit(grouping, incident)) {
        VEC_DEINIT(&incident->occurrences);
        grouping->out->count--;
    } else if (incident->period_ns > 0) {
        incident->gravity *= FAMILIAR_WEIGHT;
    }
    return 0;
}

static int compare_incidents(const void *left, const void *right)
{
    const Incident *a = left, *b = right;
    return COMPARE(b->gravity, a->gravity) ?: COMPARE(a->cause, b->cause);
}

int incidents_make(const EpisodeList *episodes, Span covered, IncidentList *out)
{
    CLEANUP(grouping_deinit)
    Grouping grouping = {.episodes = episodes, .covered = covered, .out = out};
    TRY(VEC_EXTEND(&grouping.gravities, episodes->count));
    TRY(VEC_EXTEND(&grouping.taken, episodes->count));
    TRY(VEC_EXTEND(&grouping.on_time, episodes->count));
    for (uint32_t i = 0; i < episodes->count; i++) {
        grouping.gravities.items[causes_root(episodes, i)] += episode_gravity(&episodes->items[i]);
        grouping.taken.items[i] = episodes->items[i].cause != NO_CAUSE;
    }
    for (uint32_t i = 0; i < episodes->count; i++)
        while (!grouping.taken.items[i])
            TRY(add_incident(&grouping, i));
    VEC_SORT(out, compare_incidents);
    return 0;
}

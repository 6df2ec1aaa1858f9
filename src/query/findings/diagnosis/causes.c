#include "query/findings/diagnosis/causes.h"

#include "common/base/cgroup-pattern.h"
#include "common/base/text.h"

#define COINCIDING_SHARE 0.6  /* of an effect's time, which its cause must cover */
#define AT_QUOTA 0.5          /* throttled in this share of its periods, the quota is the cause */
#define LOCK_HOLDER_CORES 0.4 /* a smaller rise beside waits for a lock is only its spinning */

typedef struct Pair {
    const Anomaly *cause, *effect;
    const char *cause_cgroup, *effect_cgroup;
    bool start_together;
} Pair;

static bool effect_is_within(const Pair *pair)
{
    return cgroup_is_within(pair->effect_cgroup, pair->cause_cgroup);
}

static bool cause_is_within(const Pair *pair)
{
    return cgroup_is_within(pair->cause_cgroup, pair->effect_cgroup);
}

static bool share_cgroup(const Pair *pair)
{
    return pair->cause->key.cgroup == pair->effect->key.cgroup;
}

static bool takes_cpu(const Anomaly *anomaly)
{
    return anomaly_is(anomaly, MEASURE_CPU) || anomaly_is(anomaly, MEASURE_CGROUP_CPU) ||
           anomaly_is(anomaly, MEASURE_STARTS);
}

/* A program that writes or contends more also computes more, but less than it waits. */
static bool wait_outweighs_cpu(const Anomaly *wait, const Anomaly *cpu)
{
    if (!anomalies_share_program(wait, cpu) || anomaly_rise(wait) < anomaly_rise(cpu))
        return false;
    return wait->key.wait == WAIT_DISK ||
           (wait->key.wait != WAIT_CPU && anomaly_rise(cpu) < LOCK_HOLDER_CORES);
}

/*
 * Growth that never stops, or that is very large, is more than a busy program's scratch space. But
 * a short spike in a program that also leaks is an incident of its own.
 */
static bool memory_outweighs_cpu(const Anomaly *memory, const Anomaly *cpu)
{
    if (!anomalies_share_program(memory, cpu) || cpu->shape == SHAPE_DRIFT)
        return false;
    if (memory->shape == SHAPE_DRIFT)
        return span_duration_ns(cpu->span) >= span_duration_ns(memory->span) / 3;
    return anomaly_rise(memory) >= cpu->excess * 32 * MIB;
}

static bool explains_cpu(const Pair *pair)
{
    const Anomaly *cause = pair->cause, *effect = pair->effect;
    if (effect->of_kernel && !cause->of_kernel)
        return pair->start_together && cause->key.wait != WAIT_CPU;
    switch (cause->key.measure) {
    case MEASURE_STARTS:
        return pair->start_together && share_cgroup(pair);
    case MEASURE_CPU:
        if (anomaly_is(effect, MEASURE_CGROUP_CPU))
            return share_cgroup(pair) && cause->excess >= effect->excess / 4;
        /* The programs of the root cgroup have nothing to do with each other. */
        return pair->start_together && share_cgroup(pair) && !text_equal(pair->cause_cgroup, "/") &&
               cause->excess > effect->excess;
    case MEASURE_THROTTLED:
        return pair->start_together && effect_is_within(pair) && cause->during >= AT_QUOTA;
    case MEASURE_WAITING:
        return pair->start_together && wait_outweighs_cpu(cause, effect);
    case MEASURE_RESIDENT:
        return memory_outweighs_cpu(cause, effect);
    case MEASURE_MEMORY_PRESSURE:
        return pair->start_together && effect->key.cgroup == cause->key.cgroup;
    default:
        return false;
    }
}

/* Of two waits that coincide, the one with the lower number is taken for the cause. */
static int order_of_wait(WaitKind wait)
{
    static const int order[WAIT_KINDS] = {
        [WAIT_CPU] = 0,  [WAIT_DISK] = 1,  [WAIT_LOCK] = 2,  [WAIT_NETWORK] = 3,
        [WAIT_PIPE] = 4, [WAIT_OTHER] = 5, [WAIT_SLEEP] = 6, [WAIT_CHILD] = 7};
    return order[wait];
}

/* A program that is stopped or asleep keeps others waiting for its answers, or on its pipe. */
static bool holds_up_peer(const Anomaly *stalled, const Anomaly *peer)
{
    return !anomalies_share_program(stalled, peer) &&
           (stalled->key.wait == WAIT_OTHER || stalled->key.wait == WAIT_SLEEP) &&
           (peer->key.wait == WAIT_NETWORK || peer->key.wait == WAIT_PIPE);
}

static bool wait_explains_wait(const Anomaly *cause, const Anomaly *effect)
{
    WaitKind first = cause->key.wait, second = effect->key.wait;
    if (first == second)
        return cause->is_new_job != effect->is_new_job ? cause->is_new_job
                                                       : cause->excess > effect->excess;
    if (first == WAIT_CPU || second == WAIT_CPU)
        return first == WAIT_CPU ? anomaly_rise(cause) >= anomaly_rise(effect) / 2
                                 : anomaly_rise(effect) < anomaly_rise(cause) / 2 &&
                                       cause->key.cgroup == effect->key.cgroup;
    if (holds_up_peer(cause, effect) || holds_up_peer(effect, cause))
        return holds_up_peer(cause, effect);
    /* Within a program, a lock is slow because its holder waits for something else. */
    if (anomalies_share_program(cause, effect) && ((first == WAIT_LOCK && second == WAIT_NETWORK) ||
                                                   (first == WAIT_NETWORK && second == WAIT_LOCK)))
        return second == WAIT_LOCK;
    return order_of_wait(first) < order_of_wait(second);
}

static bool explains_wait(const Pair *pair)
{
    const Anomaly *cause = pair->cause, *effect = pair->effect;
    WaitKind wait = effect->key.wait;
    if (anomaly_is(cause, MEASURE_WAITING))
        return pair->start_together && wait_explains_wait(cause, effect);
    if (wait == WAIT_CPU)
        return takes_cpu(cause) || anomaly_is(cause, MEASURE_STEAL) ||
               (anomaly_is(cause, MEASURE_THROTTLED) && effect_is_within(pair)) ||
               (pair->start_together && anomalies_share_program(cause, effect));
    if (anomaly_is(cause, MEASURE_MEMORY_PRESSURE))
        return effect_is_within(pair);
    if (!pair->start_together || cause->of_kernel ||
        !(takes_cpu(cause) || anomaly_is(cause, MEASURE_THROTTLED)))
        return false;
    /* Only a peer's answer, or a pipe's other end, depends on another cgroup's CPU time. */
    if (wait == WAIT_NETWORK || wait == WAIT_PIPE || wait == WAIT_CHILD)
        return !wait_outweighs_cpu(effect, cause);
    if (anomaly_is(cause, MEASURE_CGROUP_CPU))
        return false;
    return effect_is_within(pair) && !wait_outweighs_cpu(effect, cause);
}

/* A cgroup's figures include those below it, so the deepest one, or its program, is the cause. */
static bool explains_memory(const Pair *pair)
{
    const Anomaly *cause = pair->cause, *effect = pair->effect;
    if (anomaly_is(effect, MEASURE_RESIDENT))
        return pair->start_together &&
               (anomaly_is(cause, MEASURE_STARTS)
                    ? share_cgroup(pair)
                    : anomaly_is(cause, MEASURE_CPU) && anomalies_share_program(cause, effect) &&
                          !memory_outweighs_cpu(effect, cause));
    if (anomaly_is(effect, MEASURE_CGROUP_MEMORY) && anomaly_is(cause, MEASURE_STARTS))
        return cause_is_within(pair);
    return anomaly_is_of_memory(cause) && cause_is_within(pair) &&
           (cause->key.measure < effect->key.measure ||
            (cause->key.measure == effect->key.measure && !share_cgroup(pair)));
}

static bool explains_throttling(const Pair *pair)
{
    const Anomaly *cause = pair->cause;
    return cause_is_within(pair) && pair->effect->shape != SHAPE_CONSTANT &&
           (anomaly_is(cause, MEASURE_STARTS) ||
            (takes_cpu(cause) && pair->effect->during < AT_QUOTA));
}

static bool explains(const Pair *pair)
{
    const Anomaly *cause = pair->cause, *effect = pair->effect;
    if (anomalies_share_series(cause, effect))
        return pair->start_together && cause->excess > effect->excess;
    switch (effect->key.measure) {
    case MEASURE_CPU:
    case MEASURE_CGROUP_CPU:
        return explains_cpu(pair);
    case MEASURE_STARTS:
        return anomaly_is(cause, MEASURE_STARTS) && pair->start_together && share_cgroup(pair) &&
               cause->excess > effect->excess;
    case MEASURE_WAITING:
        return explains_wait(pair);
    case MEASURE_THROTTLED:
        return explains_throttling(pair);
    default:
        return anomaly_is_of_memory(effect) && explains_memory(pair);
    }
}

/* A drift has no clear start, so whatever it covers may have begun with it. */
static bool make_pair(const SeriesSet *set, const Anomaly *cause, const Anomaly *effect, Pair *pair)
{
    uint64_t blur_ns = MAX(anomaly_blur_ns(cause), anomaly_blur_ns(effect));
    Span reach = {cause->span.start_ns - MIN(blur_ns, cause->span.start_ns),
                  cause->span.end_ns + blur_ns};
    if (cause == effect || cause->key.host != effect->key.host ||
        !spans_overlap(reach, effect->span))
        return false;
    double share = span_seconds(span_overlap(reach, effect->span)) / span_seconds(effect->span);
    uint64_t slack_ns = blur_ns + span_duration_ns(span_overlap(reach, effect->span)) / 3;
    bool aligned = span_holds(span_around(cause->span.start_ns, slack_ns), effect->span.start_ns);
    *pair = (Pair){cause, effect, series_text(set, cause->key.cgroup),
                   series_text(set, effect->key.cgroup),
                   aligned || cause->shape == SHAPE_DRIFT || effect->shape == SHAPE_DRIFT ||
                       span_duration_ns(effect->span) >= span_duration_ns(cause->span) / 3};
    return share >= (aligned ? COINCIDING_SHARE / 2 : COINCIDING_SHARE);
}

uint32_t causes_root(const AnomalyList *anomalies, uint32_t position)
{
    while (anomalies->items[position].cause != NO_CAUSE)
        position = anomalies->items[position].cause;
    return position;
}

/* Of several causes, the nearest in kind and time: its own quota first, and then the best fit. */
static double fit_of(const Pair *pair)
{
    Span cause = pair->cause->span, effect = pair->effect->span;
    Span both = {MIN(cause.start_ns, effect.start_ns), MAX(cause.end_ns, effect.end_ns)};
    return span_seconds(span_overlap(cause, effect)) / span_seconds(both) +
           (anomaly_is(pair->cause, MEASURE_THROTTLED) && effect_is_within(pair)) +
           (anomaly_is(pair->cause, MEASURE_WAITING) ? 0 : 0.5);
}

void causes_link(const SeriesSet *set, AnomalyList *anomalies)
{
    for (uint32_t effect = 0; effect < anomalies->count; effect++) {
        double best_fit = -1;
        uint32_t best = NO_CAUSE;
        size_t end = MIN(anomalies->count, (size_t)effect + CAUSES_REACH + 1);
        for (uint32_t cause = effect > CAUSES_REACH ? effect - CAUSES_REACH : 0; cause < end;
             cause++) {
            Pair pair;
            if (make_pair(set, &anomalies->items[cause], &anomalies->items[effect], &pair) &&
                explains(&pair) && causes_root(anomalies, cause) != effect &&
                fit_of(&pair) > best_fit) {
                best_fit = fit_of(&pair);
                best = cause;
            }
        }
        anomalies->items[effect].cause = best;
    }
}

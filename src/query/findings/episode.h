/* A time at which one series was unusually high. */
#pragma once

#include "query/findings/finding.h"
#include "query/findings/series.h"

#define NO_CAUSE UINT32_MAX

typedef struct Episode {
    SeriesKey key;
    Span span;
    Span high, low; /* the times whose stacks tell the two rates apart; `low` may be zeros */
    uint32_t step;  /* how finely those are known */
    double before, during;
    double excess; /* the amount above the usual rate */
    Shape shape;
    bool of_kernel;
    bool is_newcomer; /* its program did next to nothing before it */

    uint32_t cause; /* the position of the episode that explains it, or NO_CAUSE */
    bool dismissed; /* it is about to be taken out */
} Episode;

typedef VEC(Episode) EpisodeList;

static inline double episode_rise(const Episode *episode)
{
    return episode->during - episode->before;
}

static inline bool episode_is(const Episode *episode, Measure measure)
{
    return episode->key.measure == measure;
}

static inline bool episode_is_of_memory(const Episode *episode)
{
    return episode->key.measure >= MEASURE_RESIDENT && episode->key.measure <= MEASURE_OOM_KILLS;
}

/* How far its ends may be from the true ones. Resources are read every 10 s, as a rule. */
static inline uint64_t episode_blur_ns(const Episode *episode)
{
    return MAX(episode->step, episode->key.measure >= MEASURE_THROTTLED ? 10U : 2U) * NS_PER_S;
}

static inline bool episodes_share_program(const Episode *a, const Episode *b)
{
    return a->key.host == b->key.host && a->key.cgroup == b->key.cgroup &&
           a->key.name == b->key.name;
}

static inline bool episodes_share_series(const Episode *a, const Episode *b)
{
    return episodes_share_program(a, b) && a->key.measure == b->key.measure &&
           a->key.wait == b->key.wait;
}

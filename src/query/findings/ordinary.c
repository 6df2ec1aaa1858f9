#include "query/findings/ordinary.h"

#include "common/base/shell.h"
#include "query/findings/thresholds.h"

#define WORKING_CORES 0.01       /* a program that used less did next to nothing */
#define NEWCOMER_THREADS 2       /* fewer that await a peer are a download or a health check */
#define NEWCOMER_CPU_EXCESS 1.45 /* times the threshold: a job may compress a log */
#define NEWCOMER_MEMORY_FLOORS 4 /* any program needs some memory to start with */
#define LOOK_BACK_STEPS UINT64_C(120)

static double cores_in(const SeriesSet *set, const Episode *episode, Span span)
{
    SeriesKey key = {MEASURE_CPU, episode->key.host, episode->key.cgroup,
                     .name = episode->key.name};
    return series_rate(set, key, span, STEP_DAY);
}

static bool is_newcomer(const SeriesSet *set, const Episode *episode)
{
    SeriesKey key = {MEASURE_PROGRAM_STARTS, episode->key.host, episode->key.cgroup,
                     .name = episode->key.name};
    Span start = span_around(episode->span.start_ns, 2 * episode_blur_ns(episode));
    return series_rate(set, key, start, STEP_DAY) > 0 &&
           cores_in(set, episode, episode->low) < WORKING_CORES &&
           episode->before < episode->during / 10;
}

/* A job or a shell that sleeps, or awaits its child or its pipe, does what it was started for. */
static bool is_ordinary_wait(const SeriesSet *set, const Episode *episode)
{
    WaitKind wait = episode->key.wait;
    if (wait == WAIT_NETWORK)
        return episode->is_newcomer && episode_rise(episode) < NEWCOMER_THREADS;
    return wait_is_passive(wait) &&
           (episode->is_newcomer || episode->shape == SHAPE_ENDING ||
            name_is_of_shell(series_text(set, episode->key.name)) ||
            (wait == WAIT_CHILD && episode_rise(episode) < NEWCOMER_THREADS &&
             cores_in(set, episode, episode->low) == 0));
}

static bool is_page_cache(const SeriesSet *set, const Episode *episode)
{
    SeriesKey key = {MEASURE_IO, episode->key.host, .cgroup = episode->key.cgroup};
    return series_rate(set, key, episode->span, STEP_DAY) * span_seconds(episode->span) >=
           episode_rise(episode) / 2;
}

static Threshold threshold_for(const SeriesSet *set, const Episode *episode)
{
    return threshold_of(set, series_set_find(set, episode->key));
}

static bool is_ordinary(const SeriesSet *set, const Episode *episode)
{
    switch (episode->key.measure) {
    case MEASURE_CPU:
        return episode->is_newcomer &&
               episode->excess < NEWCOMER_CPU_EXCESS * threshold_for(set, episode).excess;
    case MEASURE_WAITING:
        return is_ordinary_wait(set, episode);
    case MEASURE_RESIDENT:
        return episode->is_newcomer && episode->shape != SHAPE_DRIFT &&
               episode->during < NEWCOMER_MEMORY_FLOORS * threshold_for(set, episode).floor;
    case MEASURE_CGROUP_MEMORY:
        return is_page_cache(set, episode);
    default:
        return false;
    }
}

static bool episode_refines(const Episode *fine, const Episode *coarse)
{
    return fine->step < coarse->step && !fine->dismissed && episodes_share_series(fine, coarse) &&
           spans_overlap(fine->span, coarse->span);
}

/* The finer episodes stand if they hold most of a coarse one. Otherwise they only date its start.
 */
static void choose_grid(Episode *coarse, EpisodeList *episodes)
{
    double excess = 0;
    VEC_FOREACH (fine, episodes)
        if (episode_refines(fine, coarse))
            excess += fine->excess;
    coarse->dismissed = excess >= coarse->excess / 2;
    Span start = span_around(coarse->span.start_ns, episode_blur_ns(coarse));
    VEC_FOREACH (fine, episodes) {
        if (coarse->dismissed || !episode_refines(fine, coarse) ||
            fine->during > coarse->during + episode_rise(coarse))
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
static bool is_edge_of_dip(const SeriesSet *set, const Episode *episode, const Episode *other)
{
    if (other == episode || other->dismissed || other->key.host != episode->key.host ||
        other->shape == SHAPE_ENDING)
        return false;
    uint64_t blur_ns = episode_blur_ns(episode) + episode_blur_ns(other);
    if (episode->shape == SHAPE_ENDING)
        return span_holds(span_around(episode->span.end_ns, blur_ns), other->span.start_ns);
    if (other->span.start_ns + blur_ns >= episode->span.start_ns ||
        !span_holds(span_around(other->span.end_ns, blur_ns), episode->span.start_ns))
        return false;
    if (wait_is_passive(episode->key.wait) && episodes_share_program(episode, other))
        return true;
    Span earlier = span_around(other->span.start_ns, LOOK_BACK_STEPS * other->step * NS_PER_S);
    earlier.end_ns = other->span.start_ns;
    return series_rate(set, episode->key, earlier, STEP_DAY) >
           episode->before + episode_rise(episode) / 2;
}

static int compare_episodes(const void *left, const void *right)
{
    const Episode *a = left, *b = right;
    return COMPARE(a->span.start_ns, b->span.start_ns)
               ?: COMPARE(a->key.measure, b->key.measure) ?: COMPARE(b->excess, a->excess);
}

void episodes_drop_ordinary(const SeriesSet *set, EpisodeList *episodes)
{
    VEC_FOREACH (episode, episodes) {
        episode->is_newcomer = is_newcomer(set, episode);
        episode->dismissed |= is_ordinary(set, episode);
    }
    VEC_SORT(episodes, compare_episodes);
    VEC_FOREACH (episode, episodes)
        if (episode->step > STEP_SECOND && !episode->dismissed)
            choose_grid(episode, episodes);
    VEC_FOREACH (episode, episodes)
        VEC_FOREACH (other, episodes)
            episode->dismissed = episode->dismissed || is_edge_of_dip(set, episode, other);

    size_t kept = 0;
    VEC_FOREACH (episode, episodes)
        if (!episode->dismissed)
            episodes->items[kept++] = *episode;
    episodes->count = kept;
    VEC_SORT(episodes, compare_episodes);
}

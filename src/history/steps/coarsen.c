/*
 * Profiles are merged into one. Whenever that has doubled it is compacted as it will be at the end,
 * though less harshly, so that memory follows the size of the step and not of what goes into it.
 */
#include "history/steps/coarsen.h"

#include <assert.h>

#include "common/profile/loss.h"
#include "common/profile/merge.h"
#include "common/profile/seconds.h"
#include "history/steps/peak.h"
#include "history/steps/targets.h"
#include "history/steps/thin.h"

enum {
    LONG_LIVED_MIN_SECONDS = 60, /* a process keeps its pid if it lives this long, */
    LONG_LIVED_STEP_PARTS = 10,  /* and for a tenth of the step */
    ENDED_AFTER_SECONDS = 60,    /* without a sample, after which a young process may be merged */
    SLACK = 2, /* times `stacks_max` stay until the end, as a rare stack may yet become common */
    TARGETS_MAX = 200, /* as with stacks, SLACK times as many until the end */
};

/* A process lived at least from when to when. */
typedef struct Lifetime {
    uint64_t first_ns, last_ns;
} Lifetime;

typedef VEC(Lifetime) LifetimeList;

struct Coarsener {
    uint32_t step_seconds;
    size_t stacks_max;
    Profile step;
    Merge merge;              /* into `step` */
    LifetimeList lifetimes;   /* beside `step.processes` */
    size_t compacted_entries; /* how many the last compaction left */
};

int coarsener_new(uint32_t step_seconds, size_t stacks_max, Coarsener **out)
{
    Coarsener *coarsener = TRY_ALLOC(calloc(1, sizeof(*coarsener)));
    coarsener->step_seconds = step_seconds;
    coarsener->stacks_max = stacks_max;
    coarsener->merge = (Merge){.profile = &coarsener->step, .coarse = true};
    *out = coarsener;
    return 0;
}

void coarsener_free(Coarsener *coarsener)
{
    if (!coarsener)
        return;
    profile_deinit(&coarsener->step);
    merge_deinit(&coarsener->merge);
    VEC_DEINIT(&coarsener->lifetimes);
    free(coarsener);
}

static void extend_lifetime(Coarsener *coarsener, uint32_t process, uint64_t ns)
{
    Lifetime *lifetime = &coarsener->lifetimes.items[process];
    uint64_t started_ns = coarsener->step.processes.items[process].started_ns;
    lifetime->first_ns = MIN(lifetime->first_ns ?: started_ns ?: ns, ns);
    lifetime->last_ns = MAX(lifetime->last_ns, ns);
}

/* Says that the process of an entry of the profile that was last merged was alive at a time. */
static void note_alive(Coarsener *coarsener, uint32_t entry, uint64_t ns)
{
    const Profile *step = &coarsener->step;
    uint32_t thread = step->entries.items[coarsener->merge.entries.items[entry]].key.thread;
    extend_lifetime(coarsener, step->threads.items[thread].process, ns);
}

static int note_lifetimes(Coarsener *coarsener, const Profile *added)
{
    TRY(VEC_EXTEND(&coarsener->lifetimes, coarsener->step.processes.count));
    for (uint32_t i = 0; i < added->entries.count; i++) {
        const Process *process = profile_process_of(added, &added->entries.items[i]);
        note_alive(coarsener, i,
                   MAX(added->sources.items[process->source].start_ns, process->started_ns));
    }
    VEC_FOREACH (bucket, &added->buckets) {
        const Process *process = profile_process_of(added, &added->entries.items[bucket->entry]);
        note_alive(coarsener, bucket->entry,
                   MAX(seconds_origin_ns(added) + bucket->second * NS_PER_S, process->started_ns));
    }
    return 0;
}

/* Only processes last seen before `ended_ns` can be judged. */
static bool is_short_lived(const Coarsener *coarsener, uint32_t position, uint64_t ended_ns)
{
    const Process *process = &coarsener->step.processes.items[position];
    const Lifetime *lifetime = &coarsener->lifetimes.items[position];
    uint64_t seconds =
        MAX(coarsener->step_seconds / LONG_LIVED_STEP_PARTS, (uint32_t)LONG_LIVED_MIN_SECONDS);
    return process->pid == PID_MERGED ||
           (process->pid != 0 && lifetime->last_ns < ended_ns &&
            lifetime->last_ns - lifetime->first_ns < seconds * NS_PER_S);
}

/* Makes them look alike, for the next merge to join. One that has no other to join keeps its pid.
 */
static int mark_short_lived(Coarsener *coarsener, uint64_t ended_ns)
{
    Profile *step = &coarsener->step;
    VEC_FOREACH (usage, &step->usage)
        if (usage->scope == USAGE_OF_PROCESS)
            extend_lifetime(coarsener, usage->process, usage->end_ns);
    profile_count_unsampled(step);

    CLEANUP(profile_deinit) Profile programs = {0}; /* only its processes */
    AUTO_FREE uint32_t *joins = TRY_ALLOC(calloc(step->processes.count + 1, sizeof(*joins)));
    for (uint32_t i = 0; i < step->processes.count; i++) {
        Process merged = process_merged(&step->processes.items[i]);
        if (is_short_lived(coarsener, i, ended_ns))
            joins[i] = (uint32_t)TRY(profile_add_process(&programs, &merged)) + 1;
    }
    for (uint32_t i = 0; i < step->processes.count; i++)
        if (joins[i] > 0 && programs.processes.items[joins[i] - 1].merged > 1)
            step->processes.items[i] = process_merged(&step->processes.items[i]);
    return 0;
}

static int merge_threads(Coarsener *coarsener, Profile *profile)
{
    VEC_FOREACH (thread, &profile->threads)
        thread->tid = profile->processes.items[thread->process].pid;
    return merge_add(&coarsener->merge, profile);
}

/* Merges the step into a new one, which joins what looks alike and drops what nothing refers to. */
static int rebuild(Coarsener *coarsener)
{
    CLEANUP(profile_deinit) Profile old = TAKE(coarsener->step);
    AUTO_VEC LifetimeList lifetimes = TAKE(coarsener->lifetimes);
    VEC_DEINIT(&coarsener->merge.module_names);
    TRY(merge_threads(coarsener, &old));

    TRY(VEC_EXTEND(&coarsener->lifetimes, coarsener->step.processes.count));
    for (uint32_t i = 0; i < old.entries.count; i++) {
        assert(lifetimes.items);
        uint32_t process = old.threads.items[old.entries.items[i].key.thread].process;
        note_alive(coarsener, i, lifetimes.items[process].first_ns);
        note_alive(coarsener, i, lifetimes.items[process].last_ns);
    }
    coarsener->compacted_entries = coarsener->step.entries.count;
    return 0;
}

static int compact(Coarsener *coarsener, bool is_last)
{
    Profile *step = &coarsener->step;
    uint64_t ended_ns = step->end_ns - MIN(ENDED_AFTER_SECONDS * NS_PER_S, step->end_ns);
    AUTO_VEC U32Vec spared = {0};
    TRY(peak_list_stacks(step, is_last ? PEAK_STACKS : SIZE_MAX, &spared));
    TRY(profile_thin(step, coarsener->stacks_max * (is_last ? 1 : SLACK), &spared));
    TRY(targets_thin(step, (size_t)TARGETS_MAX * (is_last ? 1 : SLACK)));
    TRY(mark_short_lived(coarsener, is_last ? UINT64_MAX : ended_ns));
    return rebuild(coarsener);
}

int coarsener_add(Coarsener *coarsener, Profile *profile)
{
    if (coarsener->step.entries.count / 2 >
        MAX(coarsener->compacted_entries, coarsener->stacks_max * SLACK))
        TRY(compact(coarsener, false));
    TRY(loss_settle(profile));
    VEC_FOREACH (source, &profile->sources)
        source->step_seconds = coarsener->step_seconds;
    TRY(merge_threads(coarsener, profile));
    TRY(note_lifetimes(coarsener, profile));
    return peak_keep(&coarsener->step, true);
}

int coarsener_finish(Coarsener *coarsener, Profile *step)
{
    TRY(peak_keep(&coarsener->step, false));
    TRY(compact(coarsener, true));
    *step = TAKE(coarsener->step);
    return 0;
}

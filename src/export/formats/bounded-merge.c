#include "export/formats/bounded-merge.h"

#include "common/base/clock.h"
#include "export/formats/rare-functions.h"
#include "export/formats/redact.h"
#include "history/steps/coarsen.h"
#include "history/steps/peak.h"
#include "history/steps/targets.h"
#include "history/steps/thin.h"

enum {
    /* Profiles that take more memory than this many times the page's size seldom fit it. */
    HELD_PER_PAGE_BYTE = 12,
    /* A step keeps one stack for each such amount of the memory that may be held. */
    HELD_BYTES_PER_STEP_STACK = 24000,
    /* A page keeps at least one stack for each such amount of its size, and then coarsens time. */
    PAGE_BYTES_PER_STACK = 400,
    /* A page that is mostly call tree has deep stacks or long names, and keeps that many times
       fewer. */
    LARGE_STACKS_DIVISOR = 8,
    /* The names of the innermost functions may take a third of a page. */
    FUNCTIONS_DIVISOR = 3,
    /* A thinned page keeps one target of waits for so many stacks. */
    STACKS_PER_TARGET = 8,
    /* A page with no more steps than this gives up pids and hosts before it gives up more time. */
    STEPS_MIN = 24,
};

void bounded_merge_deinit(BoundedMerge *merge)
{
    VEC_FOREACH (profile, &merge->held)
        profile_deinit(profile);
    VEC_DEINIT(&merge->held);
    merge_deinit(&merge->merge);
    profile_deinit(&merge->profile);
}

/* The factors allow for the indexes, and a symbol's for its name. */
size_t profile_estimate_bytes(const Profile *profile)
{
    return profile->entries.count * (sizeof(ProfileEntry) + 32) +
           profile->buckets.count * sizeof(TimeBucket) + profile->frames.count * sizeof(uint32_t) +
           profile->catalog.locations.count * (sizeof(Location) + 32) +
           profile->catalog.symbols.count * (sizeof(Symbol) + 128) + profile->catalog.code_bytes +
           profile->usage.count * sizeof(Usage) + 16 * KIB;
}

static uint64_t held_max_bytes(const BoundedMerge *merge)
{
    return merge->held_max_bytes
               ?: MIN(merge->page_max_bytes, UINT64_MAX / HELD_PER_PAGE_BYTE) * HELD_PER_PAGE_BYTE;
}

/* Each divides the next, so that steps nest. */
static uint32_t next_step_seconds(uint32_t seconds)
{
    static const uint32_t lengths[] = {60, 120, 600, 1200, 3600, 7200, 21600, 43200, 86400};
    for (size_t i = 0; i < ARRAY_LEN(lengths); i++)
        if (lengths[i] > seconds)
            return lengths[i];
    return 2 * seconds;
}

/* The length of a profile's longest step, or 0. */
static uint32_t longest_step_seconds(const Profile *profile)
{
    uint32_t seconds = 0;
    VEC_FOREACH (source, &profile->sources)
        seconds = MAX(seconds, source->step_seconds);
    return seconds;
}

/* The shortest step, from `seconds` on, that describes a profile. A window may overhang it. */
static uint32_t fitting_step_seconds(const Profile *profile, uint32_t seconds)
{
    seconds = MAX(seconds, longest_step_seconds(profile));
    uint64_t span_seconds = (profile->end_ns - profile->start_ns) / NS_PER_S;
    while (span_seconds > seconds + seconds / 2ULL && seconds <= UINT32_MAX / 2)
        seconds = next_step_seconds(seconds);
    return seconds;
}

/* A selection has shared out a window's losses, and the coarsener would do so again. */
static void clear_missed(Profile *profile)
{
    VEC_FOREACH (entry, &profile->entries)
        if (profile->sources.items[profile_source_of(profile, entry)].step_seconds == 0)
            entry->count.missed = 0;
}

/* Replaces the first of the profiles with the step of them all, and empties the others. */
static int make_step(const BoundedMerge *merge, Profile *profiles, size_t count)
{
    uint32_t seconds = merge->step_seconds;
    for (size_t i = 0; i < count; i++)
        seconds = fitting_step_seconds(&profiles[i], seconds);
    CLEANUP(coarsener_freep) Coarsener *coarsener = NULL;
    TRY(coarsener_new(seconds, held_max_bytes(merge) / HELD_BYTES_PER_STEP_STACK, &coarsener));
    for (size_t i = 0; i < count; i++) {
        CLEANUP(profile_deinit) Profile profile = TAKE(profiles[i]);
        clear_missed(&profile);
        TRY(coarsener_add(coarsener, &profile));
    }
    return coarsener_finish(coarsener, &profiles[0]);
}

/*
 * Makes each program's processes look alike, for the next merge to join. Those of several sources
 * move to one more, which spans the step, has no host and sampled nothing itself.
 */
static int mark_programs(Profile *step)
{
    if (step->sources.count > 1) {
        Source all = {.start_ns = step->start_ns,
                      .end_ns = step->end_ns,
                      .step_seconds = longest_step_seconds(step)};
        TRY(VEC_PUSH(&step->sources, all));
    }
    VEC_FOREACH (process, &step->processes) {
        if (process->pid != 0) /* by which the idle loop is known */
            *process = process_merged(process);
        process->source = (uint32_t)step->sources.count - 1;
        process->lineage = (Lineage){0};
    }
    return 0;
}

static bool has_programs_only(const Profile *step)
{
    VEC_FOREACH (process, &step->processes)
        if ((process->pid != 0 && process->merged == 0) ||
            process->source != step->processes.items[0].source)
            return false;
    return true;
}

static int coarsen_step(const BoundedMerge *merge, Profile *profiles, size_t count)
{
    if (count > 1 || longest_step_seconds(profiles) < merge->step_seconds)
        TRY(make_step(merge, profiles, count));
    if (!merge->programs_only || has_programs_only(profiles))
        return 0;
    TRY(mark_programs(profiles));
    return make_step(merge, profiles, 1);
}

static int compare_starts(const void *left, const void *right)
{
    const Profile *a = left, *b = right;
    return COMPARE(a->start_ns, b->start_ns);
}

/* Leaves one profile for each step. */
static int coarsen_held(BoundedMerge *merge)
{
    VEC_SORT(&merge->held, compare_starts);
    Profile *profiles = merge->held.items;
    uint64_t step_ns = merge->step_seconds * NS_PER_S;
    size_t kept = 0;
    merge->held_bytes = 0;
    for (size_t first = 0, end = 0; first < merge->held.count; first = end) {
        while (end < merge->held.count &&
               profiles[end].start_ns / step_ns == profiles[first].start_ns / step_ns)
            end++;
        TRY(coarsen_step(merge, &profiles[first], end - first));
        Profile step = TAKE(profiles[first]);
        merge->held_bytes += profile_estimate_bytes(&step);
        profiles[kept++] = step;
    }
    merge->held.count = kept;
    return 0;
}

/* Returns 1, or 0 if what is held is as coarse as it can be, or -ENOMEM. */
static int coarsen_further(BoundedMerge *merge)
{
    if (merge->step_seconds > 0 && merge->held.count <= STEPS_MIN && !merge->programs_only &&
        merge->page_max_bytes > 0)
        merge->programs_only = true;
    else if (merge->step_seconds == 0 ||
             (merge->held.count > 1 && merge->step_seconds <= UINT32_MAX / 2))
        merge->step_seconds = next_step_seconds(merge->step_seconds);
    else
        return 0;
    merge->thinned = true;
    TRY(coarsen_held(merge));
    return 1;
}

int bounded_merge_add(BoundedMerge *merge, Profile *profile)
{
    merge->merge.profile = &merge->profile;
    if (!bounded_merge_has_limit(merge))
        return merge_add(&merge->merge, profile);

    if (merge->page_max_bytes > 0)
        VEC_DEINIT(&profile->usage); /* a page has it from its PageNotes */
    TRY(VEC_PUSH(&merge->held, *profile));
    merge->held_bytes += profile_estimate_bytes(profile);
    *profile = (Profile){0};
    if (merge->held_bytes <= held_max_bytes(merge))
        return 0;

    /* A quarter is left free, so that this is seldom done. */
    if (merge->step_seconds > 0)
        TRY(coarsen_held(merge));
    while (merge->held_bytes > held_max_bytes(merge) / 4 * 3)
        if (TRY(coarsen_further(merge)) == 0)
            break;
    return 0;
}

static int merge_held(BoundedMerge *merge)
{
    profile_deinit(&merge->profile);
    merge_deinit(&merge->merge);
    if (merge->step_seconds > 0)
        TRY(coarsen_held(merge));
    VEC_FOREACH (profile, &merge->held)
        TRY(merge_add(&merge->merge, profile));
    return 0;
}

int bounded_merge_finish(BoundedMerge *merge)
{
    if (bounded_merge_has_limit(merge))
        TRY(merge_held(merge));
    merge->stacks_max = merge->profile.stacks.count;
    merge->functions_max_bytes = merge->page_max_bytes / FUNCTIONS_DIVISOR;
    merge->lacks_functions = false;
    return merge->redact ? redact_in_place(&merge->profile) : 0;
}

static int thin_result(BoundedMerge *merge, size_t stacks_max)
{
    merge->lacks_functions |= TRY(rare_functions_drop(&merge->profile, merge->functions_max_bytes));
    AUTO_VEC U32Vec spared = {0};
    size_t spared_max = MIN(PEAK_STACKS * merge->held.count, stacks_max / 4);
    TRY(peak_list_stacks(&merge->profile, spared_max, &spared));
    TRY(profile_thin(&merge->profile, stacks_max, &spared));
    TRY(targets_thin(&merge->profile, stacks_max / STACKS_PER_TARGET));
    merge->stacks_max = stacks_max;
    merge->thinned = true;
    return 1;
}

int bounded_merge_shrink(BoundedMerge *merge, size_t page_bytes, size_t tree_bytes)
{
    /* A page is not only stacks, so they must shrink by more than the page. */
    double share = (double)merge->page_max_bytes / (double)page_bytes;
    size_t stacks = (size_t)((double)merge->stacks_max * MIN(share * share, 0.8));
    size_t stacks_min = merge->page_max_bytes / PAGE_BYTES_PER_STACK;
    if (tree_bytes > merge->page_max_bytes / 2)
        stacks_min /= LARGE_STACKS_DIVISOR;
    if (merge->stacks_max > stacks_min)
        return thin_result(merge, MAX(stacks, stacks_min));

    if (TRY(coarsen_further(merge)) > 0)
        return bounded_merge_finish(merge) ?: 1;
    if (merge->functions_max_bytes == 0)
        return 0;
    merge->functions_max_bytes /= 2;
    return thin_result(merge, merge->stacks_max / 2);
}

uint32_t bounded_merge_step_seconds(const BoundedMerge *merge)
{
    return merge->step_seconds > 0 ? longest_step_seconds(&merge->profile) : 0;
}

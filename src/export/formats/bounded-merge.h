/*
 * Merges any number of profiles within a limit, on the size of their page or on memory. To fit, it
 * gives up detail in this order:
 *
 * 1. The middle frames of rare stacks, and the targets of the shortest waits.
 * 2. Seconds and short-lived processes, in steps like the history's that grow ever longer.
 * 3. For a page that has few steps left, all pids and hosts. Then the steps grow again.
 * 4. For a page, the names of the rarest innermost functions.
 *
 * The total of each program stays exact, and so does that of each innermost function that is named.
 */
#pragma once

#include "common/profile/merge.h"

/* Set no more than one of the limits, and `redact`. It must not be moved. */
typedef struct BoundedMerge {
    uint64_t page_max_bytes; /* or 0; the memory that it holds follows this */
    uint64_t held_max_bytes; /* for a result that is no page, or 0 */
    bool redact;

    Profile profile;      /* the result, after bounded_merge_finish() */
    bool thinned;         /* whether it lacks detail that was added */
    bool lacks_functions; /* whether the rarest innermost functions became NAME_THINNED too */

    Merge merge;           /* into `profile` */
    VEC(Profile) held;     /* what was added, or the steps that it has become */
    size_t held_bytes;     /* about what those take */
    uint32_t step_seconds; /* or 0 while no step is needed */
    bool programs_only;    /* all of a program's processes become one, on whichever host */
    size_t stacks_max;     /* to which `profile` is thinned */
    size_t functions_max_bytes;
} BoundedMerge;

void bounded_merge_deinit(BoundedMerge *merge);

/* About what a profile takes in memory. */
size_t profile_estimate_bytes(const Profile *profile);

static inline bool bounded_merge_has_limit(const BoundedMerge *merge)
{
    return merge->page_max_bytes > 0 || merge->held_max_bytes > 0;
}

/* Takes selected profiles in any order, and may TAKE() them. Returns 0 or -ENOMEM. */
int bounded_merge_add(BoundedMerge *merge, Profile *profile);

/* Returns 0 or -ENOMEM. */
int bounded_merge_finish(BoundedMerge *merge);

/*
 * Gives up more of the result's detail, as its page took `page_bytes`, of which the call tree took
 * `tree_bytes`. Returns 1, or 0 if there is nothing left to give up, or -ENOMEM.
 */
int bounded_merge_shrink(BoundedMerge *merge, size_t page_bytes, size_t tree_bytes);

/* The result's longest step, or 0 if the merge made none. */
uint32_t bounded_merge_step_seconds(const BoundedMerge *merge);

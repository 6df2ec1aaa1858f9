/*
 * Merges any number of profiles for a page of limited size, in memory that follows that limit. It
 * gives up detail as the history does, and in this order: the middle frames of rare stacks; seconds
 * and short-lived processes; then all pids and hosts; and ever more of the time. The total of each
 * program stays exact, and so does that of each innermost function whose name the page has room
 * for.
 */
#pragma once

#include "common/profile/merge.h"

/* Set the first two alone. It must not be moved. */
typedef struct BoundedMerge {
    uint64_t page_max_bytes; /* or 0 for no limit */
    bool redact;

    Profile profile;      /* the result, after bounded_merge_finish() */
    bool thinned;         /* whether it lacks detail that was added */
    bool lacks_functions; /* whether the rarest innermost functions became NAME_THINNED too */

    Merge merge;           /* into `profile` */
    VEC(Profile) parts;    /* what was added, or the steps that it has become */
    size_t held_bytes;     /* about what those take */
    uint32_t step_seconds; /* or 0 while no step is needed */
    bool keeps_hosts;      /* and so never comes to the next */
    bool programs_only;    /* all of a program's processes become one, on whichever host */
    size_t stacks_max;     /* to which `profile` is thinned */
    size_t functions_max_bytes;
} BoundedMerge;

void bounded_merge_deinit(BoundedMerge *merge);

/* About what a profile takes in memory. */
size_t profile_estimate_bytes(const Profile *profile);

/*
 * For a result that is no page, in place of setting `page_max_bytes`. It then makes only such steps
 * as the history has.
 */
void bounded_merge_limit_memory(BoundedMerge *merge, uint64_t held_max_bytes);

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

/*
 * Adds profiles together. Modules with one build ID become one, under the first path that it had.
 * Sources that follow each other on one boot become one, and so do their processes, if they sampled
 * the same events and missed nothing. Those of the history's steps stay apart.
 */
#pragma once

#include "common/profile/profile.h"

/* Set `profile`, to an empty one, and `coarse` alone. */
typedef struct Merge {
    Profile *profile;

    /*
     * For profiles whose losses are settled: all sources that follow each other become one,
     * locations become functions, a process's threads lose their names, CPUs are not kept apart,
     * and usage is added up as by merge_usage().
     */
    bool coarse;

    U32Vec entries;      /* where those of the last profile went */
    U32Vec module_names; /* by the string id of a build ID */
} Merge;

void merge_deinit(Merge *merge);

/*
 * Copies only what `from`'s entries and usage refer to, and renames its modules. Returns 0 or
 * -ENOMEM.
 */
int merge_add(Merge *merge, Profile *from);

/* Leaves one Usage for each machine, cgroup and process of a source. Returns 0 or -ENOMEM. */
int merge_usage(Profile *profile);

/*
 * Adds profiles together. Modules with one build ID become one, under the first path that it had.
 * Sources that follow each other on one boot become one, and so do their processes, if they sampled
 * the same events and missed nothing.
 */
#pragma once

#include "common/profile/profile.h"

/* Set `profile` alone, to an empty one. */
typedef struct Merge {
    Profile *profile;
    U32Vec module_names; /* by the string id of a build ID */
} Merge;

void merge_deinit(Merge *merge);

/* Copies only what `from`'s entries refer to, and renames its modules. Returns 0 or -ENOMEM. */
int merge_add(Merge *merge, Profile *from);

/*
 * The exact totals of a span by program, cgroup and function, which long queries read. Sums have
 * one process for each program, stacks of one frame, settled losses and `Profile.cumulative`, but
 * no time buckets. In `Process.merged`, a process counts once for each of the smallest sums it ran
 * in.
 */
#pragma once

#include "common/profile/profile.h"

typedef struct Sums Sums;

int sums_new(Sums **out);
void sums_free(Sums *sums);
DEFINE_CLEANUP(Sums, sums_free)

/* Takes windows or other sums, oldest first, and may change them. Returns 0 or -ENOMEM. */
int sums_add(Sums *sums, Profile *profile);

/* Fills an empty profile. Returns 0 or -ENOMEM. */
int sums_finish(Sums *sums, Profile *profile);

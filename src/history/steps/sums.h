/*
 * The exact totals of a span by program, cgroup and function, which long queries read. Sums have
 * one process for each program, stacks without callers, settled losses and `Profile.cumulative`,
 * but no time buckets. A program stays apart by its lineage, and a wait by its kind but not its
 * target. Usage is added up as in a step.
 *
 * A stack is its own frame (own-frame.h). Where that is another once the runtime's functions are
 * hidden (scripts.h), this follows as a second, and a selection keeps one of the two.
 *
 * A process that ran before the span or at its end is not counted in `Process.merged`, as the sums
 * of other spans may have it too. It stays, with one of its entries for each event, cgroup and kind
 * of wait, so that a question can count it once. Sums therefore say nothing of a process's total.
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

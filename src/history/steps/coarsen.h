/*
 * Makes one step of the windows or smaller steps that start in it. The step has functions in place
 * of locations, one thread for each process, and one process for a program's short-lived ones. Its
 * losses are settled (loss.h), its rare stacks thinned (thin.h), and only its busiest second has
 * time buckets (peak.h). The totals of its programs, cgroups, kinds of wait and own frames
 * (own-frame.h) are exact. Only the longest waits keep their targets (targets.h). It has one Usage
 * for each machine, cgroup and process of a source.
 */
#pragma once

#include "common/profile/profile.h"

typedef struct Coarsener Coarsener;

/* The step is thinned to about `stacks_max` stacks. Returns 0 or -ENOMEM. */
int coarsener_new(uint32_t step_seconds, size_t stacks_max, Coarsener **out);
void coarsener_free(Coarsener *coarsener);
DEFINE_CLEANUP(Coarsener, coarsener_free)

/* Takes profiles oldest first, and may change them. Returns 0 or -ENOMEM. */
int coarsener_add(Coarsener *coarsener, Profile *profile);

/* Fills an empty profile. Returns 0 or -ENOMEM. */
int coarsener_finish(Coarsener *coarsener, Profile *step);

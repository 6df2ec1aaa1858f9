/* Makes one step of the windows or smaller steps that start in it. */
#pragma once

#include "common/profile/profile.h"

typedef struct Coarsener Coarsener;

/* The step keeps about `stacks_max` whole stacks, and thins the rest. Returns 0 or -ENOMEM. */
int coarsener_new(uint32_t step_seconds, size_t stacks_max, Coarsener **out);
void coarsener_free(Coarsener *coarsener);
DEFINE_CLEANUP(Coarsener, coarsener_free)

/* Takes profiles oldest first, and may change them. Returns 0 or -ENOMEM. */
int coarsener_add(Coarsener *coarsener, Profile *profile);

/* Fills an empty profile. Returns 0 or -ENOMEM. */
int coarsener_finish(Coarsener *coarsener, Profile *step);

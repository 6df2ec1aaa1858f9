/*
 * Takes the middle frames out of a profile's rarest stacks, so that they merge. Each run of frames
 * that is taken out becomes one NAME_THINNED. A stack keeps its innermost frame, its innermost one
 * of a script or else of FRAME_LANGUAGE, its own frame both with and without its runtime's
 * functions, and whether it is truncated or idle. All else in the profile stays, time buckets too,
 * and so do the locations that no stack holds any more; a merge leaves those behind.
 */
#pragma once

#include "common/profile/profile.h"

/*
 * Leaves at most `stacks_max` stacks, but keeps callers for half that many even where the innermost
 * frames alone need more than the other half. The stacks that `spared` lists, if it is not NULL,
 * stay whole and come on top. So do waits, which get a quarter as many stacks as samples on a CPU
 * if there are any, and idle waits, which get a quarter of that. Returns 0 or -ENOMEM, after which
 * the profile can only be freed.
 */
int profile_thin(Profile *profile, size_t stacks_max, const U32Vec *spared);

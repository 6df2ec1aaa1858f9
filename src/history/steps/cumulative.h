/* Works out `Profile.cumulative` from whole stacks. */
#pragma once

#include "common/profile/profile.h"

/*
 * Adds each entry's count to every function and module in its stack, under the thread that
 * `threads` has beside the entry. Returns 0 or -ENOMEM.
 */
int cumulative_count(Profile *profile, const uint32_t *threads);

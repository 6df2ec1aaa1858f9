/* Bounds the paths and addresses that a profile's waits were on, as each client has its own port.
 */
#pragma once

#include "common/profile/profile.h"

/*
 * Keeps the `limit` targets that were waited on longest, and those of idle waits only if room is
 * left. The others become NAME_THINNED, for the next merge to join. Returns 0 or -ENOMEM.
 */
int targets_thin(Profile *profile, size_t limit);

/* Works out `Profile.cumulative` from whole stacks. */
#pragma once

#include "common/profile/profile.h"

/* Adds each entry's count to every function and module in its stack. Returns 0 or -ENOMEM. */
int cumulative_count(Profile *profile);

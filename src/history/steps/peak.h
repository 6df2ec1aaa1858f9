/*
 * A step's busiest second: that with the most weight of the first event on a CPU, less the idle
 * loop's.
 */
#pragma once

#include "common/profile/profile.h"

enum { PEAK_STACKS = 20 }; /* as many as a report shows */

/*
 * Drops the time buckets of all other seconds, and sets the sources' `peak_ns`. If more is to be
 * added, the last second stays too, as the next profile may hold the rest of it. Returns 0 or
 * -ENOMEM.
 */
int peak_keep(Profile *profile, bool expects_more);

/* Appends the `limit` heaviest whole stacks that have time buckets. Returns 0 or -ENOMEM. */
int peak_list_stacks(const Profile *profile, size_t limit, U32Vec *stacks);

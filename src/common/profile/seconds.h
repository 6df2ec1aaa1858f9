/*
 * A profile's seconds are whole seconds of the wall clock. Second 0 is the one in which it starts,
 * so the first and the last may be short. Profiles therefore merge without moving any sample.
 */
#pragma once

#include "common/base/clock.h"
#include "common/profile/profile.h"

/* When second 0 begins, since 1970. */
static inline uint64_t seconds_origin_ns(const Profile *profile)
{
    return profile->start_ns - profile->start_ns % NS_PER_S;
}

/* The second that holds a time. It stops at 0 and, 136 years on, just short of SECOND_UNKNOWN. */
uint32_t seconds_at(const Profile *profile, uint64_t ns);

/* The second that holds the last instant of a span. */
uint32_t seconds_last(const Profile *profile, uint64_t start_ns, uint64_t end_ns);

/*
 * Puts each time bucket on a second of the wall clock within its source. With `seconds_from_start`,
 * a bucket straddles two of those, and its samples are divided in proportion. Returns 0 or -ENOMEM.
 */
int seconds_align(Profile *profile);

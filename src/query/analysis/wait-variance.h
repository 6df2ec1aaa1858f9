/*
 * How far chance may have moved the weight of a wait. The samples of one wait are not independent:
 * it is one event, however often it was seen.
 *
 * An entry's consecutive seconds are taken to be one wait. For a thread that starts and stops
 * waiting at random, and waits for a share p of the time, the total's variance is (1 - p)² times
 * the sum of the waits' squared weights. So one wait is within chance unless it fills most of the
 * time, when it is a state and not an event. Shorter waits show in how the seconds differ, which is
 * added. What has no second is taken to be one wait.
 */
#pragma once

#include "common/profile/profile.h"

/* Fills `variances`, which is all zeros and has one for each entry. Returns 0 or -ENOMEM. */
int wait_variances(const Profile *profile, double *variances);

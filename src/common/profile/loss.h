/*
 * Estimates whose samples were missed. A Loss says how much weight is missing from a second. It is
 * shared among the samples of the same source and event in that second or, if too few of those are
 * left, in the nearest seconds too. The idle task is kept apart, because a busy CPU's ring
 * overflows long before an idle one's.
 *
 * A stall is a second that lost most of its samples. Those that are left are the small records that
 * still fitted a full ring, mostly of kernel threads, so they get no share of any loss.
 */
#pragma once

#include "common/profile/profile.h"

/* Marks the Losses that are stalls, which takes a profile not yet cut. Returns 0 or -ENOMEM. */
int loss_mark_stalls(Profile *profile);

/* How much of a Loss's second lies within its source. */
uint64_t loss_duration_ns(const Profile *profile, const Loss *loss);

/*
 * Adds Losses for the samples that the CPUs lost and no Loss accounts for, as in XML 1.0. They are
 * taken to resemble all the samples of their source. Returns 0 or -ENOMEM.
 */
int loss_place_rest(Profile *profile);

/* Gets the part of a loss that falls to an entry, perhaps in several pieces. */
typedef int LossVisitor(void *context, const Loss *loss, uint32_t entry, uint64_t weight);

/* Passes over the history's steps. Returns 0, -ENOMEM or the visitor's error. */
int loss_share_out(const Profile *profile, LossVisitor *visit, void *context);

/*
 * Moves the Losses' weight for good into `missed` of the entries, and of the time buckets of the
 * same second. The Losses keep their other counts, but only stalls keep their second. Doing it
 * again changes nothing. Returns 0 or -ENOMEM.
 */
int loss_settle(Profile *profile);

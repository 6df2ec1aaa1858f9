/*
 * Estimates whose samples were missed. A Loss says how much weight is missing from a second. It is
 * shared among the samples of the same source and event in that second or, if too few of those are
 * left, in the nearest seconds too. The idle task is kept apart, because a busy CPU's ring
 * overflows long before an idle one's.
 */
#pragma once

#include "common/profile/profile.h"

/*
 * Adds Losses for the samples that the CPUs lost and no Loss accounts for, as in XML 1.0. They are
 * taken to resemble all the samples of their source. Returns 0 or -ENOMEM.
 */
int loss_place_rest(Profile *profile);

/* Gets the part of a loss that falls to an entry, perhaps in several pieces. */
typedef int LossVisitor(void *context, const Loss *loss, uint32_t entry, uint64_t weight);

/* Returns 0, -ENOMEM or the visitor's error. */
int loss_share_out(const Profile *profile, LossVisitor *visit, void *context);

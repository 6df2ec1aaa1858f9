/*
 * A Bloom filter of the pairs of boot and event that a window sampled. It needs only a snapshot's
 * header, and tells apart two machines of one name.
 */
#pragma once

#include "common/profile/profile.h"

/* The bits of one pair, or 0 if the source did not sample the event. */
uint64_t sampled_pair_bits(const Profile *profile, uint32_t source, uint32_t event);

/* Those of all pairs. */
uint64_t sampled_bits(const Profile *profile);

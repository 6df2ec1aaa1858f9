/* Small profiles that use every part of the model, with awkward names. */
#pragma once

#include "common/profile/profile.h"
#include "support/unit.h"

#define RANDOM_START_NS UINT64_C(1772359200000000000)
enum { RANDOM_SECONDS = 10 };

/* Fills an empty profile, which starts `window` times RANDOM_SECONDS after RANDOM_START_NS. */
void random_profile(Random *random, uint64_t window, size_t entries, Profile *profile);

/*
 * A digest of every sample with its thread, event, frames and second, in which order plays no part.
 */
uint64_t profile_digest(const Profile *profile);

/* Writes a profile, and asserts that the file is valid. Returns the descriptor, at its start. */
int write_valid(const Profile *profile, bool gzip);

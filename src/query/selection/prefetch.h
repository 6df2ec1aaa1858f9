/* Loads profiles on other threads, a few ahead of the one thread that takes them in order. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

/* Fills an empty profile. Several threads call it at once. */
typedef int ProfileLoader(const void *context, size_t position, Profile *profile, Error *error);

typedef struct Loaded {
    int status;
    Error error;
    Profile profile;
} Loaded;

typedef struct Prefetch Prefetch;

/* Loads the positions below `count`. Returns 0 or -ENOMEM. */
int prefetch_new(size_t count, ProfileLoader *load, const void *context, Prefetch **out);
void prefetch_free(Prefetch *prefetch);
DEFINE_CLEANUP(Prefetch, prefetch_free)

/* Waits for the next profile, of which there must be one. It stays until the next call. */
Loaded *prefetch_next(Prefetch *prefetch);

#include "common/base/hash.h"

#include <sys/random.h>
#include <xxhash.h>

uint64_t hash_seed;

/*
 * Runs before any table, thread or sandbox exists. GRND_INSECURE does not wait for entropy early in
 * the boot. Where a seccomp filter refuses the call, the seed is 0 and tables still work.
 */
__attribute__((constructor(101))) static void draw_seed(void)
{
    if (getrandom(&hash_seed, sizeof(hash_seed), GRND_INSECURE) < 0)
        hash_seed = 0;
}

uint64_t stable_hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, hash_seed);
}

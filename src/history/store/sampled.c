#include "history/store/sampled.h"

#include <string.h>

#include "common/base/hash.h"

enum { BITS_PER_PAIR = 5 };

uint64_t sampled_pair_bits(const Profile *profile, uint32_t source, uint32_t event)
{
    if (!profile_has_sampled(profile, source, event))
        return 0;
    uint64_t hash =
        stable_hash_pair(profile_hash_text(profile, profile->sources.items[source].boot_id),
                         profile_hash_text(profile, profile->events.items[event].name));
    uint64_t bits = 0;
    for (int i = 0; i < BITS_PER_PAIR; i++, hash >>= 6)
        bits |= UINT64_C(1) << (hash % 64);
    return bits;
}

uint64_t sampled_bits(const Profile *profile)
{
    uint64_t bits = 0;
    for (uint32_t source = 0; source < profile->sources.count; source++)
        for (uint32_t event = 0; event < profile->events.count; event++)
            bits |= sampled_pair_bits(profile, source, event);
    return bits;
}

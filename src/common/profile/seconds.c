#include "common/profile/seconds.h"

enum { REMAINDERS = 1024 }; /* seconds this far apart share one, which does no harm */

uint32_t seconds_at(const Profile *profile, uint64_t ns)
{
    uint64_t second = (ns - MIN(ns, seconds_origin_ns(profile))) / NS_PER_S;
    return (uint32_t)MIN(second, (uint64_t)SECOND_UNKNOWN - 1);
}

uint32_t seconds_last(const Profile *profile, uint64_t start_ns, uint64_t end_ns)
{
    return seconds_at(profile, MAX(end_ns, start_ns + 1) - 1);
}

int seconds_align(Profile *profile)
{
    /* Each second carries its rounding from bucket to bucket, so that its total divides rightly. */
    double remainders[REMAINDERS] = {0};
    uint64_t origin_ns =
        TAKE(profile->seconds_from_start) ? profile->start_ns : seconds_origin_ns(profile);

    for (size_t i = 0, count = profile->buckets.count; i < count; i++) {
        TimeBucket *bucket = &profile->buckets.items[i];
        const ProfileEntry *entry = &profile->entries.items[bucket->entry];
        const Source *source = &profile->sources.items[profile_source_of(profile, entry)];
        double *remainder = &remainders[bucket->second % REMAINDERS];

        uint64_t stated_ns = origin_ns + bucket->second * NS_PER_S;
        uint64_t start_ns = MAX(stated_ns, source->start_ns);
        uint64_t end_ns = MIN(stated_ns + NS_PER_S, source->end_ns);
        uint32_t first = seconds_at(profile, start_ns);
        bucket->second = MIN(first, seconds_last(profile, source->start_ns, source->end_ns));
        if (end_ns <= start_ns || seconds_last(profile, start_ns, end_ns) == first)
            continue;

        Count whole = bucket->count;
        *remainder += (double)whole.samples * (double)(NS_PER_S - start_ns % NS_PER_S) /
                      (double)(end_ns - start_ns);
        uint64_t early = MIN((uint64_t)(*remainder + 0.5), whole.samples);
        *remainder -= (double)early;
        if (early == 0) {
            bucket->second++;
        } else if (early < whole.samples) {
            bucket->count = count_slice(whole, 0, early);
            TimeBucket late = {bucket->entry, first + 1, count_slice(whole, early, whole.samples)};
            TRY(VEC_PUSH(&profile->buckets, late));
        }
    }
    return 0;
}

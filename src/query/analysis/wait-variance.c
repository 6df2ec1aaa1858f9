#include "query/analysis/wait-variance.h"

#include <math.h>

#include "common/base/sort.h"
#include "common/profile/seconds.h"

/* Sums over the seconds of one entry. The first and last of a source are short. */
typedef struct SecondSums {
    double weight, length_ns;
    double weight_squares, products, length_squares;
    double wait_squares; /* of the waits that have ended */
    double wait_weight;  /* of the last one */
    uint32_t last;
} SecondSums;

static int compare_buckets(const void *left, const void *right)
{
    const TimeBucket *a = left, *b = right;
    return COMPARE(a->entry, b->entry) ?: COMPARE(a->second, b->second);
}

static const Source *source_of(const Profile *profile, size_t entry)
{
    return &profile->sources.items[profile_source_of(profile, &profile->entries.items[entry])];
}

static double length_ns(const Profile *profile, const TimeBucket *bucket)
{
    const Source *source = source_of(profile, bucket->entry);
    uint64_t start_ns = seconds_origin_ns(profile) + bucket->second * NS_PER_S;
    uint64_t end_ns = MIN(start_ns + NS_PER_S, source->end_ns);
    return (double)(end_ns - MIN(MAX(start_ns, source->start_ns), end_ns));
}

static void add_second(SecondSums *seconds, uint32_t second, double weight, double length)
{
    if (second > seconds->last + 1)
        seconds->wait_squares += pow(TAKE(seconds->wait_weight), 2);
    seconds->last = second;
    seconds->wait_weight += weight;
    seconds->weight += weight;
    seconds->length_ns += length;
    seconds->weight_squares += weight * weight;
    seconds->products += weight * length;
    seconds->length_squares += length * length;
}

/*
 * `rest` is 1 - p, the share of the source's time that lies outside the entry's seconds, and
 * `waits` is the sum of the squared weights of its runs of seconds. `residuals` is the sum over its
 * seconds of (weight - rate * length)², multiplied out: how far they are from waiting at one steady
 * rate.
 */
static double variance_of(const SecondSums *seconds, double whole_weight, const Source *source)
{
    double untimed = fmax(whole_weight - seconds->weight, 0);
    double duration_ns = (double)MAX(source->end_ns - source->start_ns, 1);
    double rest = fmax(1 - (seconds->length_ns + untimed) / duration_ns, 0);
    double waits = seconds->wait_squares + pow(seconds->wait_weight, 2) + pow(untimed, 2);
    double rate = seconds->length_ns > 0 ? seconds->weight / seconds->length_ns : 0;
    double residuals = seconds->weight_squares - 2 * rate * seconds->products +
                       rate * rate * seconds->length_squares;
    return rest * rest * waits + fmax(residuals, 0);
}

int wait_variances(const Profile *profile, double *variances)
{
    AUTO_VEC VEC(TimeBucket) buckets = {0};
    VEC_FOREACH (bucket, &profile->buckets)
        if (profile->entries.items[bucket->entry].key.wait != WAIT_NONE)
            TRY(VEC_PUSH(&buckets, *bucket));
    VEC_SORT(&buckets, compare_buckets);

    size_t next = 0;
    for (size_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        SecondSums seconds = {0};
        while (next < buckets.count && buckets.items[next].entry == i) {
            const TimeBucket *first = &buckets.items[next];
            double weight = 0;
            while (next < buckets.count && compare_buckets(first, &buckets.items[next]) == 0)
                weight += (double)buckets.items[next++].count.weight;
            add_second(&seconds, first->second, weight, length_ns(profile, first));
        }
        if (entry->key.wait != WAIT_NONE)
            variances[i] =
                variance_of(&seconds, (double)entry->count.weight, source_of(profile, i));
    }
    return 0;
}

#include "query/analysis/wait-variance.h"

#include "common/base/clock.h"
#include "support/unit.h"

enum { THREADS = 2000, SECONDS = 60, HZ = 20 };

/* A thread that starts and stops waiting at random. The lengths are means, in looks. */
static void add_thread(Random *random, uint64_t wait, uint64_t rest, Profile *profile)
{
    uint32_t position = (uint32_t)profile->entries.count;
    ProfileEntry entry = {.key.wait = WAIT_DISK};
    bool waits = random_below(random, wait + rest) < wait;
    for (uint32_t second = 0; second < SECONDS; second++) {
        Count count = {0};
        for (int look = 0; look < HZ; look++) {
            waits ^= random_below(random, waits ? wait : rest) == 0;
            count_add(&count, (Count){waits, waits ? NS_PER_S / HZ : 0, 0});
        }
        count_add(&entry.count, count);
        if (count.samples > 0)
            OK(VEC_PUSH(&profile->buckets, (TimeBucket){position, second, count}));
    }
    OK(VEC_PUSH(&profile->entries, entry));
}

/* The mean estimate, divided by the variance that the threads' totals really have. */
static double estimate_over_truth(uint64_t wait, uint64_t rest)
{
    Random random = random_seeded();
    CLEANUP(profile_deinit) Profile profile = {.end_ns = SECONDS * NS_PER_S};
    OK(VEC_PUSH(&profile.sources, (Source){.end_ns = profile.end_ns}));
    OK(VEC_PUSH(&profile.processes, (Process){0}));
    OK(VEC_PUSH(&profile.threads, (Thread){0}));
    for (int i = 0; i < THREADS; i++)
        add_thread(&random, wait, rest, &profile);

    double variances[THREADS] = {0};
    OK(wait_variances(&profile, variances));
    double estimate = 0, sum = 0, squares = 0;
    for (int i = 0; i < THREADS; i++) {
        double weight = (double)profile.entries.items[i].count.weight;
        estimate += variances[i];
        sum += weight;
        squares += weight * weight;
    }
    return estimate / (squares - sum * sum / THREADS);
}

START_TEST(the_estimate_is_near_the_variance_of_waits_of_any_length)
{
    static const uint64_t lengths[][2] = {{2, 2},    {4, 40},    {40, 4},    {20, 20},
                                          {20, 200}, {100, 100}, {100, 1000}};
    for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
        double ratio = estimate_over_truth(lengths[i][0], lengths[i][1]);
        ck_assert_msg(ratio > 0.5 && ratio < 2, "case %zu: %f", i, ratio);
    }
}
END_TEST

UNIT_TESTS(the_estimate_is_near_the_variance_of_waits_of_any_length)

/* Samples simulated jobs that run on a timer, and compares the result with their true time. */
#include "daemon/rings/clock-period.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "support/unit.h"

enum { MAX_HZ = 100000, EXPECTED_SAMPLES = 200 };

/* What share of its true time a job shows with. It runs long enough for EXPECTED_SAMPLES. */
static double shown_share(uint64_t period_ns, uint64_t timer_ns, uint64_t phase_ns)
{
    uint64_t busy_ns = MIN(timer_ns / 5, period_ns * 2 / 5);
    uint64_t runs = EXPECTED_SAMPLES * period_ns / busy_ns, samples = 0;
    for (uint64_t run = 0, start_ns = phase_ns; run < runs; run++, start_ns += timer_ns)
        samples += (start_ns + busy_ns) / period_ns - start_ns / period_ns;
    return (double)(samples * period_ns) / (double)(runs * busy_ns);
}

/* Samples at random instants would be off by 7% as their standard deviation. */
START_TEST(no_ordinary_timer_is_in_lockstep_with_any_usual_frequency)
{
    const uint64_t frequencies_hz[] = {10,  19,  49,  50,  97,  99,   100,
                                       199, 250, 499, 997, 999, 1000, 4999};
    const uint64_t timers_ms[] = {1,    4,     8,     10,    15,    20,    30,    50,   100,
                                  150,  200,   250,   300,   500,   1000,  1500,  2000, 5000,
                                  7000, 10000, 30000, 45000, 60000, 90000, 300000};
    Random random = random_seeded();
    for (size_t f = 0; f < ARRAY_LEN(frequencies_hz); f++) {
        uint64_t period_ns = clock_period_ns(frequencies_hz[f], MAX_HZ);
        for (size_t t = 0; t < ARRAY_LEN(timers_ms); t++) {
            double share =
                shown_share(period_ns, timers_ms[t] * NS_PER_MS, random_below(&random, NS_PER_S));
            ck_assert_msg(share > 0.8 && share < 1.2,
                          "at %" PRIu64 " Hz, every %" PRIu64 " ms: %.2f", frequencies_hz[f],
                          timers_ms[t], share);
        }
    }
}

START_TEST(the_nominal_period_fails_that_measure)
{
    ck_assert(shown_share(NS_PER_S / 49, NS_PER_S, NS_PER_MS) < 0.1);
}

START_TEST(the_period_is_within_one_percent_and_the_kernels_limit)
{
    for (uint64_t hertz = 1; hertz <= MAX_HZ; hertz += hertz / 2 + 1) {
        ck_assert_double_eq_tol((double)(clock_period_ns(hertz, MAX_HZ) * hertz) / NS_PER_S, 1,
                                0.0101);
        ck_assert_uint_ge(clock_period_ns(hertz, hertz) * hertz, NS_PER_S);
    }
}

UNIT_TESTS(no_ordinary_timer_is_in_lockstep_with_any_usual_frequency,
           the_nominal_period_fails_that_measure,
           the_period_is_within_one_percent_and_the_kernels_limit)

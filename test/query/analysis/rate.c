#include "query/analysis/rate.h"

#include "support/unit.h"

enum { FUNCTIONS = 20, TRIALS = 200, SAMPLES_A_SECOND = 1000 };

/* Function f takes about 2^-(f/2) of the samples; `extra` more fall in function 4. */
static void sample(Random *random, Side side, int seconds, int extra, Batches *batches,
                   RateSums sums[][SIDES])
{
    for (int i = 0; i < seconds * SAMPLES_A_SECOND; i++) {
        uint64_t bits = random_next(random);
        int function = 2 * __builtin_ctzll(bits | 1U << (FUNCTIONS / 2 - 1)) + (int)(bits >> 63);
        rate_add(&sums[function][side], batches, (Count){1, 7, 0});
    }
    for (int i = 0; i < extra; i++)
        rate_add(&sums[4][side], batches, (Count){1, 7, 0});
    OK(batches_close(batches, seconds));
}

/* Returns in how many trials a change was called real. */
static int count_alarms(int seconds_before, int extra)
{
    Random random = random_seeded();
    int alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Batches sides[SIDES] = {0};
        RateSums sums[FUNCTIONS][SIDES] = {0};
        sample(&random, BEFORE, seconds_before, 0, &sides[BEFORE], sums);
        sample(&random, AFTER, 1, extra, &sides[AFTER], sums);
        NoiseModel model = noise_model(sides, FUNCTIONS);
        bool any = false;
        for (int function = 0; function < FUNCTIONS; function++)
            any |= rate_compare(&model, sums[function]).real;
        alarms += any;
        VEC_DEINIT(&sides[BEFORE].exposures);
        VEC_DEINIT(&sides[AFTER].exposures);
    }
    return alarms;
}

START_TEST(chance_alone_seldom_looks_real)
{
    ck_assert_int_le(count_alarms(1, 0), TRIALS * 3 / 100);
    ck_assert_int_le(count_alarms(20, 0), TRIALS * 3 / 100);
}
END_TEST

START_TEST(a_small_function_that_doubles_is_seen)
{
    ck_assert_int_ge(count_alarms(1, SAMPLES_A_SECOND / 16), TRIALS * 3 / 4);
}
END_TEST

UNIT_TESTS(chance_alone_seldom_looks_real, a_small_function_that_doubles_is_seen)

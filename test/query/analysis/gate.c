/* The gate on simulated benchmarks, whose true rise is known. docs/querying.md has the figures. */
#include "query/analysis/gate.h"

#include <math.h>
#include <stdio.h>

#include "support/unit.h"

enum {
    TRIALS = 2000,
    SAMPLES_A_RUN = 10000,
    ROWS = 200, /* of the tables, among which the false alarms are shared */
    LIMIT_PERCENT = 5,
};

#define DRIFT 0.01 /* the standard deviation of a run's true cost */

typedef struct Shares {
    double passed, inconclusive, failed;
    double understated; /* passes that excluded the true rise */
} Shares;

static double uniform(Random *random)
{
    return ldexp((double)(random_next(random) >> 11) + 0.5, -53);
}

static double normal(Random *random)
{
    double radius = sqrt(-2 * log(uniform(random)));
    return radius * cos(2 * M_PI * uniform(random));
}

/* At these means a Poisson count is as good as normal. */
static uint64_t samples_of_run(Random *random, double rise_percent)
{
    double mean = SAMPLES_A_RUN * (1 + rise_percent / 100) * (1 + DRIFT * normal(random));
    return (uint64_t)llround(mean + sqrt(mean) * normal(random));
}

static Gate simulate(Random *random, size_t runs, double rise_percent)
{
    Batches sides[SIDES] = {{.comparable = runs > 1}, {.comparable = runs > 1}};
    RateSums total[SIDES] = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        for (size_t run = 0; run < runs; run++) {
            uint64_t samples = samples_of_run(random, side == AFTER ? rise_percent : 0);
            rate_add(&total[side], &sides[side],
                     (Count){.samples = samples, .weight = 7 * samples});
            if (batches_close(&sides[side], 1) < 0)
                ck_abort_msg("out of memory");
        }
    }
    NoiseModel model = noise_model(sides, ROWS);
    Gate gate = gate_judge(LIMIT_PERCENT, &model, total, (size_t[]){runs, runs});
    VEC_DEINIT(&sides[BEFORE].exposures);
    VEC_DEINIT(&sides[AFTER].exposures);
    return gate;
}

static Shares percent_of_trials(size_t runs, double rise_percent)
{
    Random random = random_seeded();
    Shares shares = {0};
    const double each = 100.0 / TRIALS;
    for (int trial = 0; trial < TRIALS; trial++) {
        Gate gate = simulate(&random, runs, rise_percent);
        shares.passed += each * (gate.verdict == GATE_PASSED);
        shares.inconclusive += each * (gate.verdict == GATE_INCONCLUSIVE);
        shares.failed += each * (gate.verdict == GATE_FAILED);
        shares.understated +=
            each * (gate.verdict == GATE_PASSED && gate.possible_percent < rise_percent);
    }
    printf("%2zu runs, %2g%% rise: %5.1f%% passed, %5.1f%% inconclusive, %5.1f%% failed\n", runs,
           rise_percent, shares.passed, shares.inconclusive, shares.failed);
    fflush(stdout);
    return shares;
}

static const size_t run_counts[] = {1, 3, 10};

START_TEST(no_rise_seldom_raises_an_alarm)
{
    for (size_t i = 0; i < ARRAY_LEN(run_counts); i++) {
        Shares shares = percent_of_trials(run_counts[i], 0);
        ck_assert_double_le(shares.failed, 0.5);
        ck_assert_double_ge(shares.passed, 98);
    }
}
END_TEST

START_TEST(a_rise_at_the_limit_passes_half_the_time_and_is_not_excluded)
{
    for (size_t i = 0; i < ARRAY_LEN(run_counts); i++) {
        Shares shares = percent_of_trials(run_counts[i], 5);
        ck_assert_double_eq_tol(shares.passed, 50, 5);
        ck_assert_double_le(shares.understated, 1);
    }
}
END_TEST

START_TEST(twice_the_limit_seldom_passes_and_more_runs_fail_it)
{
    static const double power[] = {40, 85, 99};
    for (size_t i = 0; i < ARRAY_LEN(run_counts); i++) {
        Shares shares = percent_of_trials(run_counts[i], 10);
        ck_assert_double_le(shares.passed, 2);
        ck_assert_double_ge(shares.failed, power[i]);
    }
}
END_TEST

START_TEST(a_rise_by_half_always_fails)
{
    for (size_t i = 0; i < ARRAY_LEN(run_counts); i++)
        ck_assert_double_ge(percent_of_trials(run_counts[i], 50).failed, 99.9);
}
END_TEST

START_TEST(the_runs_that_are_asked_for_mostly_settle_it)
{
    Random random = random_seeded();
    int asked = 0;
    int settled = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        Gate gate = simulate(&random, 1, 8);
        if (gate.verdict != GATE_INCONCLUSIVE)
            continue;
        asked++;
        settled += simulate(&random, gate.runs_needed, 8).verdict != GATE_INCONCLUSIVE;
    }
    printf("the runs asked for settled %d of %d\n", settled, asked);
    fflush(stdout);
    ck_assert_int_ge(asked, TRIALS / 2);
    ck_assert_int_ge(settled, asked * 3 / 4);
}
END_TEST

UNIT_TESTS(no_rise_seldom_raises_an_alarm,
           a_rise_at_the_limit_passes_half_the_time_and_is_not_excluded,
           twice_the_limit_seldom_passes_and_more_runs_fail_it, a_rise_by_half_always_fails,
           the_runs_that_are_asked_for_mostly_settle_it)

/* The budget in simulated time, against loads whose cost at each level is given. */
#include "daemon/service/budget.h"

#include "support/unit.h"

#define LIMIT_PPB PPB_PER_PERCENT
enum { WINDOW_S = BUDGET_WINDOW_NS / NS_PER_S, HOUR_S = 3600 };

/* Costs are in multiples of the limit: a second at 1 takes just what the budget allows. */
typedef struct Load {
    double each_second[BUDGET_LEVEL_MAX + 1]; /* by level */
    double each_minute[BUDGET_LEVEL_MAX + 1]; /* at once, as an export takes it */
} Load;

static const Load quiet = {.each_second = {0.1, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05}};

static Budget budget;
static struct {
    unsigned second, changes;
    double unreported, costs[WINDOW_S];
    double worst; /* the most that any five minutes took, as a share of the budget */
} run;

static uint64_t now_ns(void)
{
    return (1000 + run.second) * NS_PER_S;
}

static void start(uint64_t limit_ppb)
{
    memset(&run, 0, sizeof(run));
    budget_init(&budget, limit_ppb, BUDGET_LEVEL_MAX, now_ns());
}

static void pass_second(double cost)
{
    run.costs[run.second++ % WINDOW_S] = cost;
    double sum = 0;
    for (size_t i = 0; i < WINDOW_S; i++)
        sum += run.costs[i];
    run.worst = MAX(run.worst, sum / WINDOW_S);

    run.unreported += cost;
    if (now_ns() < budget.due_ns)
        return;
    BudgetLevel former = budget.level;
    budget_update(&budget, (uint64_t)(TAKE(run.unreported) * LIMIT_PPB), now_ns());
    run.changes += budget.level != former;
}

static void bear(const Load *load, unsigned seconds)
{
    while (seconds-- > 0)
        pass_second(load->each_second[budget.level] +
                    (run.second % 60 == 59 ? load->each_minute[budget.level] : 0));
}

START_TEST(a_load_just_within_the_budget_keeps_its_detail)
{
    start(LIMIT_PPB);
    bear(&(Load){.each_second = {0.6}, .each_minute = {0.3 * 60}}, HOUR_S);
    ck_assert_uint_eq(budget.times_engaged, 0);
    ck_assert_double_eq_tol((double)budget_used_ppb(&budget) / LIMIT_PPB, 0.9, 0.001);
}

START_TEST(a_cold_start_alone_costs_no_detail_however_large)
{
    for (unsigned cost = 1; cost <= 100; cost *= 10) {
        start(LIMIT_PPB);
        bear(&(Load){.each_second = {cost}}, 12);
        bear(&(Load){.each_second = {0.5}}, HOUR_S);
        ck_assert_uint_eq(budget.times_engaged, 0);
    }
}

START_TEST(a_burst_that_fits_costs_no_detail)
{
    start(LIMIT_PPB);
    bear(&quiet, 600);
    bear(&(Load){.each_second = {30}}, 3);
    bear(&quiet, 600);
    ck_assert_uint_eq(budget.times_engaged, 0);
}

static const Load heavy[] = {
    {.each_second = {1.2, 0.6, 0.5, 0.3, 0.1, 0.05, 0.05}},
    {.each_second = {3, 2.5, 2.4, 0.6, 0.2, 0.08, 0.05}},
    {.each_second = {10, 5, 5, 2, 0.5, 0.15, 0.05}},
    {.each_second = {20, 10, 10, 4, 1, 0.3, 0.08}},
    {.each_second = {6, 4, 4, 1, 0.5, 0.4, 0.35}},
    {.each_second = {0.5, 0.3, 0.3, 0.2, 0.1, 0.05, 0.05}, .each_minute = {60, 40, 35, 9, 3, 1, 1}},
};

START_TEST(no_five_minutes_take_more_than_the_budget)
{
    for (size_t i = 0; i < ARRAY_LEN(heavy); i++) {
        start(LIMIT_PPB);
        bear(&quiet, 600);
        bear(&heavy[i], 4 * HOUR_S);
        ck_assert_uint_gt(budget.times_engaged, 0);
        ck_assert_msg(run.worst <= 1.0, "load %zu took %.3f of the budget", i, run.worst);
    }
}

START_TEST(it_also_holds_under_a_load_that_is_there_from_the_start)
{
    start(LIMIT_PPB);
    bear(&heavy[4], HOUR_S);
    ck_assert_double_le(run.worst, 1.0);
}

START_TEST(a_heavy_load_makes_up_for_a_start_that_took_half_the_budget)
{
    for (size_t i = 0; i < ARRAY_LEN(heavy); i++) {
        start(LIMIT_PPB);
        bear(&(Load){.each_second = {10}}, 15);
        bear(&heavy[i], 600);
        ck_assert_msg(run.worst <= 1.0, "load %zu took %.3f of the budget", i, run.worst);
    }
}

START_TEST(a_lasting_load_finds_its_level_and_stays_there)
{
    static const BudgetLevel fitting[] = {BUDGET_NO_LINES, BUDGET_NO_CALLERS, BUDGET_RATE_4TH};
    for (size_t i = 0; i < ARRAY_LEN(fitting); i++) {
        start(LIMIT_PPB);
        bear(&heavy[i], 2 * HOUR_S);
        run.changes = 0;
        unsigned seconds_there = 0;
        for (unsigned second = 0; second < 2 * HOUR_S; second++) {
            bear(&heavy[i], 1);
            seconds_there += budget.level == fitting[i];
        }
        ck_assert_msg(seconds_there > 2 * HOUR_S * 3 / 4 && run.changes <= 24,
                      "load %zu: %u s there, and %u changes", i, seconds_there, run.changes);
    }
}

START_TEST(all_detail_is_back_within_minutes_of_a_passing_load)
{
    start(LIMIT_PPB);
    bear(&quiet, 600);
    bear(&heavy[3], 120);
    ck_assert_int_ge(budget.level, BUDGET_RATE_4TH);
    bear(&quiet, 8 * 60);
    ck_assert_int_eq(budget.level, BUDGET_FULL_DETAIL);
    ck_assert_uint_eq(budget.times_engaged, 1);
}

START_TEST(a_budget_that_nothing_fits_is_exhausted_at_the_last_level)
{
    static const Load fixed = {.each_second = {2, 2, 2, 2, 2, 2, 2}};
    start(LIMIT_PPB);
    budget_configure(&budget, LIMIT_PPB, BUDGET_RATE_16TH, now_ns());
    bear(&fixed, 600);
    ck_assert_int_eq(budget.level, BUDGET_RATE_16TH);
    ck_assert(budget_is_exhausted(&budget));

    budget_configure(&budget, 3 * LIMIT_PPB, BUDGET_RATE_16TH, now_ns());
    ck_assert_int_eq(budget.level, BUDGET_FULL_DETAIL);
    bear(&fixed, 600);
    ck_assert_uint_eq(budget.times_engaged, 1);
    ck_assert(!budget_is_exhausted(&budget));
}

START_TEST(a_budget_of_zero_only_measures)
{
    start(0);
    bear(&heavy[3], 600);
    ck_assert_uint_eq(budget.times_engaged, 0);
    ck_assert_uint_eq(budget_used_ppb(&budget), 20 * LIMIT_PPB);
    ck_assert(!budget_is_exhausted(&budget));
}

UNIT_TESTS(a_load_just_within_the_budget_keeps_its_detail,
           a_cold_start_alone_costs_no_detail_however_large, a_burst_that_fits_costs_no_detail,
           no_five_minutes_take_more_than_the_budget,
           it_also_holds_under_a_load_that_is_there_from_the_start,
           a_heavy_load_makes_up_for_a_start_that_took_half_the_budget,
           a_lasting_load_finds_its_level_and_stays_there,
           all_detail_is_back_within_minutes_of_a_passing_load,
           a_budget_that_nothing_fits_is_exhausted_at_the_last_level,
           a_budget_of_zero_only_measures)

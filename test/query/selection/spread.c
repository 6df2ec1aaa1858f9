#include "query/selection/spread.h"

#include "support/unit.h"

START_TEST(a_run_counts_the_slots_that_hold_its_samples)
{
    for (uint64_t count = 1; count <= 60; count++) {
        Spread spread = spread_of(count);
        for (uint64_t first = 0; first < count; first++) {
            uint64_t run = (count - first + 1) / 2, held = 0, wrong = 0;
            for (uint64_t slot = 0; slot <= count; slot++) {
                wrong += spread_count(spread, first, run, slot) != held;
                held += slot * spread.stride % count - first < run;
            }
            ck_assert_uint_eq(wrong, 0);
        }
    }
}

START_TEST(a_short_span_gets_its_share_in_all_and_nearly_so_of_each_run)
{
    for (uint64_t run = 1000; run < UINT64_MAX / 1000; run = run * 7 + 1) {
        Spread spread = spread_of(10 * run);
        uint64_t total = 0;
        for (uint64_t i = 0; i < 10; i++) {
            uint64_t share = spread_count(spread, i * run, run, run + 200) -
                             spread_count(spread, i * run, run, run);
            ck_assert(share >= 17 && share <= 23);
            total += share;
        }
        ck_assert_uint_eq(total, 200);
    }
}

UNIT_TESTS(a_run_counts_the_slots_that_hold_its_samples,
           a_short_span_gets_its_share_in_all_and_nearly_so_of_each_run)

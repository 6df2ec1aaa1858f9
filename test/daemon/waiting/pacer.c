#include "daemon/waiting/pacer.h"

#include "support/unit.h"

#define START_NS (1000 * NS_PER_S)

static Pacer started(uint64_t frequency_hz)
{
    Pacer pacer = pacer_make(frequency_hz, START_NS, random_seeded().state);
    ck_assert_uint_eq(pacer.due_ns, START_NS);
    ck_assert_uint_eq(pacer_advance(&pacer, START_NS), 0);
    return pacer;
}

START_TEST(a_load_with_the_same_period_is_met_in_its_true_share)
{
    enum { PASSES = 10000 };
    Pacer pacer = started(1);
    unsigned hits = 0;
    for (uint64_t i = 0; i < PASSES; i++) {
        ck_assert_uint_eq((pacer.due_ns - START_NS) / NS_PER_S, i);
        hits += pacer.due_ns % NS_PER_S < 100 * NS_PER_MS;
        ck_assert_uint_eq(pacer_advance(&pacer, pacer.due_ns), NS_PER_S);
        pacer_charge(&pacer, NS_PER_MS);
        ck_assert(!pacer_is_slowed(&pacer));
    }
    ck_assert_double_eq_tol(hits, PASSES * 0.1, 150); /* five standard deviations */
}

START_TEST(dear_passes_are_spaced_out_and_still_stand_for_all_the_time)
{
    enum { PASSES = 200 };
    const uint64_t cost_ns = 40 * NS_PER_MS;
    Pacer pacer = started(1);
    uint64_t total_ns = 0;
    for (int i = 0; i < PASSES; i++) {
        total_ns += pacer_advance(&pacer, pacer.due_ns);
        pacer_charge(&pacer, cost_ns);
    }
    ck_assert(pacer_is_slowed(&pacer));
    ck_assert_uint_eq(total_ns, pacer.slot_start_ns - START_NS);
    ck_assert_uint_lt(PASSES * cost_ns, total_ns / 100);

    for (int i = 0; i < 3; i++)
        pacer_advance(&pacer, pacer.due_ns);
    ck_assert(!pacer_is_slowed(&pacer));
}

START_TEST(a_late_pass_stands_for_the_delay_but_not_for_a_long_stop)
{
    Pacer pacer = started(100);
    ck_assert_uint_eq(pacer_advance(&pacer, START_NS + 35 * NS_PER_MS), 35 * NS_PER_MS);
    ck_assert_uint_lt(pacer_advance(&pacer, START_NS + 600 * NS_PER_S), 2 * NS_PER_S);
    ck_assert_uint_ge(pacer.due_ns, START_NS + 600 * NS_PER_S);
}

UNIT_TESTS(a_load_with_the_same_period_is_met_in_its_true_share,
           dear_passes_are_spaced_out_and_still_stand_for_all_the_time,
           a_late_pass_stands_for_the_delay_but_not_for_a_long_stop)

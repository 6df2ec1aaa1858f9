#include "cli/verbs/stat/events.h"
#include "support/unit.h"

START_TEST(each_cpu_is_scaled_by_its_own_share_of_the_time)
{
    StatCounter counters[] = {
        {.cpu = 0, .now = {100, 1000, 250}, .before = {100, 500, 250}},
        {.cpu = 1, .now = {60, 1000, 1000}, .before = {20, 500, 500}},
    };
    StatEvent event = {.scale = 1, .counters = {counters, ARRAY_LEN(counters), 0}};
    ck_assert_double_eq(stat_event_estimate(&event, ALL_CPUS, false).value, 460);
    ck_assert_double_eq(stat_event_estimate(&event, 1, true).value, 40);
    ck_assert_double_eq(stat_event_estimate(&event, 1, true).per_second, 80e6);
    ck_assert(!stat_event_estimate(&event, 0, true).counted);
    ck_assert(!stat_event_estimate(&event, 2, false).counted);

    event.scale = 0.5;
    ck_assert_double_eq(stat_event_estimate(&event, 0, false).value, 200);
}

START_TEST(a_process_that_slept_throughout_counts_zero)
{
    StatCounter counter = {.cpu = ALL_CPUS, .now = {7, 90, 90}, .before = {7, 90, 90}};
    Estimate estimate =
        stat_event_estimate(&(StatEvent){.scale = 1, .counters = {&counter, 1, 0}}, ALL_CPUS, true);
    ck_assert(estimate.counted && estimate.value == 0);
}

START_TEST(ratios_need_the_right_pair_in_the_same_modes)
{
    ck_assert_int_eq(ratio_between("instructions", "cycles"), RATIO_IPC);
    ck_assert_int_eq(ratio_between("INST_RETIRED:u", "cpu-cycles:upp"), RATIO_IPC);
    ck_assert_int_eq(ratio_between("branch-misses", "branch-instructions:uk"), RATIO_MISSES);
    ck_assert_int_eq(ratio_between("cache-misses", "cache-references"), RATIO_MISSES);
    ck_assert_int_eq(ratio_between("LLC-load-misses", "LLC-loads"), RATIO_MISSES);
    ck_assert_int_eq(ratio_between("instructions:u", "cycles"), RATIO_NONE);
    ck_assert_int_eq(ratio_between("cycles", "instructions"), RATIO_NONE);
    ck_assert_int_eq(ratio_between("LLC-load-misses", "LLC-stores"), RATIO_NONE);
    ck_assert_int_eq(ratio_between("LLC-load-misses", "cs"), RATIO_NONE);
}

UNIT_TESTS(each_cpu_is_scaled_by_its_own_share_of_the_time,
           a_process_that_slept_throughout_counts_zero,
           ratios_need_the_right_pair_in_the_same_modes)

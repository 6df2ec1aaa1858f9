#include "cli/verbs/stat/events.h"
#include "cli/verbs/stat/ratios.h"
#include "support/unit.h"

START_TEST(each_cpu_is_scaled_by_its_own_share_of_the_time)
{
    Cell cells[] = {
        {.cpu = 0, .now = {100, 1000, 250}, .before = {100, 500, 250}},
        {.cpu = 1, .now = {60, 1000, 1000}, .before = {20, 500, 500}},
    };
    Meter meter = {.scale = 1, .cells = {cells, ARRAY_LEN(cells), 0}};
    ck_assert_double_eq(meter_estimate(&meter, ALL_CPUS, false).value, 460);
    ck_assert_double_eq(meter_estimate(&meter, 1, true).value, 40);
    ck_assert_double_eq(meter_estimate(&meter, 1, true).per_second, 80e6);
    ck_assert(!meter_estimate(&meter, 0, true).counted);
    ck_assert(!meter_estimate(&meter, 2, false).counted);

    meter.scale = 0.5;
    ck_assert_double_eq(meter_estimate(&meter, 0, false).value, 200);
}

START_TEST(a_process_that_slept_throughout_counts_zero)
{
    Cell cell = {.cpu = ALL_CPUS, .now = {7, 90, 90}, .before = {7, 90, 90}};
    Estimate estimate =
        meter_estimate(&(Meter){.scale = 1, .cells = {&cell, 1, 0}}, ALL_CPUS, true);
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

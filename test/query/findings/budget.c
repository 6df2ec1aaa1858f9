/* The detail that the CPU budget gives up must make no finding, and hide no clear one. */
#include "explaining.h"

static Findings explain_over_budget(Scene *scene, BudgetLevel level, unsigned from, unsigned to)
{
    scene->budget_level = level;
    scene->over_budget = (When){from, .to = to};
    return explain(scene);
}

START_TEST(fewer_samples_for_the_cpu_budget_are_no_spike)
{
    AUTO_FINDINGS Findings findings = explain_over_budget(SCENE(1200, SERVING, {IN_DB, .rate = 1},
                                                                {.program = "cache", .rate = 0.2},
                                                                {.program = "queue", .rate = 0.6}),
                                                          BUDGET_RATE_64TH, 600, 660);
    assert_count(&findings, 0);
}

START_TEST(one_pass_that_stands_for_many_seconds_is_no_long_wait)
{
    AUTO_FINDINGS Findings findings =
        explain_over_budget(SCENE(1200, SERVING, {.rate = 0.5, .wait = WAIT_LOCK},
                                  {IN_DB, .rate = 1, .wait = WAIT_CPU}),
                            BUDGET_FEW_PASSES, 600, 900);
    assert_count(&findings, 0);
}

START_TEST(the_return_of_the_full_rate_is_no_storm)
{
    AUTO_FINDINGS Findings findings = explain_over_budget(
        SCENE(600, {.program = "cc", .parent = "make", .rate = 0.4, .is_storm = true}),
        BUDGET_RATE_4TH, 0, 300);
    assert_count(&findings, 0);
}

START_TEST(a_caller_that_the_cpu_budget_had_dropped_has_not_risen)
{
    AUTO_FINDINGS Findings findings =
        explain_over_budget(SCENE(600, {.rate = 1, .stack = "main serve libc_copy"},
                                  {DURING(300, 600), .rate = 0.8, .stack = "main audit libc_sort"}),
                            BUDGET_NO_CALLERS, 0, 300);
    ck_assert_str_eq(only(&findings, FINDING_CPU, SHAPE_STEP)->function, "libc_sort");
}

START_TEST(lines_and_inlined_functions_that_the_cpu_budget_had_dropped_have_not_risen)
{
    AUTO_FINDINGS Findings findings = explain_over_budget(
        SCENE(600, {.rate = 1, .inlined = "parse"}, {DURING(300, 600), .rate = 0.8}),
        BUDGET_NO_LINES, 0, 300);
    const Finding *step = only(&findings, FINDING_CPU, SHAPE_STEP);
    ck_assert_str_eq(step->function, "serve");
    ck_assert_uint_eq(step->line, 0);
}

START_TEST(neither_script_nor_runtime_has_risen_where_script_frames_were_dropped)
{
    for (unsigned from = 0; from <= 300; from += 300) {
        AUTO_FINDINGS Findings findings = explain_over_budget(
            SCENE(600, {.rate = 1, .stack = "main vm_eval py_render"},
                  {DURING(300, 600), .rate = 0.8, .stack = "main vm_call py_audit"}),
            BUDGET_NO_CALLERS, from, from + 300);
        ck_assert_str_eq(only(&findings, FINDING_CPU, SHAPE_STEP)->function, "");
    }
}

START_TEST(page_faults_that_the_cpu_budget_had_hidden_blame_no_program)
{
    Scene *scene =
        SCENE(300, {.rate = 1.5}, {.rate = 0.2, .stack = "main grow k_page_fault k_clear_page"});
    scene->short_of_memory = (When){180, .to = 240};
    AUTO_FINDINGS Findings findings = explain_over_budget(scene, BUDGET_NO_CALLERS, 0, 180);
    ck_assert_str_eq(only(&findings, FINDING_MEMORY, SHAPE_SPIKE)->program, "");
}

START_TEST(the_busiest_second_among_fewer_samples_is_no_spike)
{
    Scene *scene = SCENE(2 * 3600, {.rate = 1});
    scene->budget_level = BUDGET_RATE_16TH;
    scene->over_budget = (When){3600, .to = 4200};
    const char *folder = stored(scene);
    coarsen(folder, LEVEL_WINDOW);
    AUTO_FINDINGS Findings findings = explain_history(folder, (Selection){0}, (Span){0});
    assert_count(&findings, 0);
}

START_TEST(few_passes_name_no_victim)
{
    CLEANUP(series_set_deinit) SeriesSet set = {0};
    AUTO_VEC AnomalyList anomalies = seek_victims(BUDGET_FEW_PASSES, &set);
    ck_assert_uint_eq(anomalies.count, 1);
    ck_assert_str_eq(series_text(&set, anomalies.items[0].key.name), "xz");
}

START_TEST(clear_incidents_are_found_beyond_the_cpu_budget)
{
    AUTO_FINDINGS Findings busy = explain_over_budget(
        SCENE(600, SERVING, {DURING(320, 350), .rate = 2}), BUDGET_RATE_16TH, 300, 420);
    assert_time(only(&busy, FINDING_CPU, SHAPE_SPIKE), 320, 350, 4);
    AUTO_FINDINGS Findings stuck =
        explain_over_budget(SCENE(600, SERVING, {DURING(315, 375), .rate = 8, .wait = WAIT_LOCK}),
                            BUDGET_FEW_PASSES, 300, 420);
    assert_time(only(&stuck, FINDING_WAITING, SHAPE_SPIKE), 315, 375, 1);
}

UNIT_TESTS(fewer_samples_for_the_cpu_budget_are_no_spike,
           one_pass_that_stands_for_many_seconds_is_no_long_wait,
           the_return_of_the_full_rate_is_no_storm,
           a_caller_that_the_cpu_budget_had_dropped_has_not_risen,
           lines_and_inlined_functions_that_the_cpu_budget_had_dropped_have_not_risen,
           neither_script_nor_runtime_has_risen_where_script_frames_were_dropped,
           page_faults_that_the_cpu_budget_had_hidden_blame_no_program,
           the_busiest_second_among_fewer_samples_is_no_spike, few_passes_name_no_victim,
           clear_incidents_are_found_beyond_the_cpu_budget)

/* Stages incidents on a made-up host, and expects each to be found once, by its cause. */
#include <math.h>

#include "explaining.h"
#include "query/findings/detection/ordinary.h"
#include "query/findings/detection/search.h"
#include "query/findings/diagnosis/causes.h"
#include "query/findings/series/sample-series.h"
#include "query/findings/series/usage-series.h"

START_TEST(a_spike_is_in_the_deepest_function_of_the_program)
{
    AUTO_FINDINGS Findings findings = explain(
        SCENE(600, SERVING,
              {DURING(200, 205), .rate = 1.5, .stack = "main checkout total libc_copy k_fault"}));
    const Finding *spike = only(&findings, FINDING_CPU, SHAPE_SPIKE);
    assert_time(spike, 200, 205, 0.5);
    ck_assert_double_eq_tol(spike->before, 0.4, 0.05);
    ck_assert_double_eq_tol(spike->during, 1.9, 0.4);
    assert_says(spike, "shop in shop.service used");
    assert_says(spike, "is in total (app.c:5), called from checkout.");
}
END_TEST

START_TEST(a_rise_that_is_shared_by_callees_is_in_their_caller)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(300, SERVING, {DURING(100, 160), .rate = 0.5, .stack = "main export left"},
                      {DURING(100, 160), .rate = 0.5, .stack = "main export right"}));
    ck_assert_str_eq(only(&findings, FINDING_CPU, SHAPE_SPIKE)->function, "export");
}
END_TEST

START_TEST(a_step_may_fill_most_of_the_span_and_names_its_build)
{
    AUTO_FINDINGS Findings findings = explain(
        SCENE(300, {DURING(0, 30), .rate = 0.4}, {DURING(30, 300), .rate = 0.4, .build_id = "bb"},
              {DURING(30, 300), .rate = 0.5, .build_id = "bb", .stack = "main serve check"}));
    const Finding *step = only(&findings, FINDING_CPU, SHAPE_STEP);
    assert_time(step, 30, 300, 3);
    ck_assert_str_eq(step->function, "check");
    assert_says(step, "a new build of app (bb)");
}
END_TEST

START_TEST(a_build_without_an_id_is_new_if_its_functions_moved)
{
    for (uint64_t address = 0; address <= 64; address += 64) {
        AUTO_FINDINGS Findings findings =
            explain(SCENE(120, {DURING(0, 60), .rate = 0.4, .build_id = ""},
                          {DURING(60, 120), .rate = 1.4, .build_id = "", .address = address}));
        assert_says(only(&findings, FINDING_CPU, SHAPE_STEP),
                    address ? "a new build of app." : "a restart of shop.");
    }
}
END_TEST

START_TEST(a_drift_needs_no_edge)
{
    AUTO_FINDINGS Findings findings = explain(SCENE(
        600, {.rate = 0.2}, {DURING(0, 600, .climbs = true), .rate = 0.8, .stack = "main scan"}));
    ck_assert_str_eq(only(&findings, FINDING_CPU, SHAPE_DRIFT)->function, "scan");
}
END_TEST

START_TEST(a_slight_climb_counts_only_if_one_function_grew)
{
    AUTO_FINDINGS Findings regression = explain(SCENE(
        300, {.rate = 0.6}, {DURING(0, 300, .climbs = true), .rate = 0.3, .stack = "main scan"}));
    assert_count(&regression, 1);
    ck_assert_str_eq(regression.list.items->function, "scan");

    AUTO_FINDINGS Findings traffic =
        explain(SCENE(300, {.rate = 0.6}, {DURING(0, 300, .climbs = true), .rate = 0.3}));
    assert_count(&traffic, 0);
}
END_TEST

START_TEST(a_stopped_server_explains_its_clients)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(120, SERVING, {DURING(50, 80), IN_DB, .rate = 1, .wait = WAIT_OTHER},
                      {DURING(50, 80), .rate = 8, .wait = WAIT_NETWORK}));
    ck_assert_str_eq(only(&findings, FINDING_WAITING, SHAPE_SPIKE)->program, "db");
}
END_TEST

START_TEST(a_lock_explains_its_clients_and_the_dip_in_cpu_time)
{
    AUTO_FINDINGS Findings findings = explain(SCENE(
        120, {DURING(0, 30), .rate = 0.8}, {DURING(80, 120), .rate = 0.8}, {IN_DB, .rate = 0.05},
        {DURING(30, 80), IN_DB, .rate = 4, .wait = WAIT_LOCK, .stack = "main update libc_lock"},
        {DURING(30, 80), .rate = 8, .wait = WAIT_NETWORK, .on = "10.0.0.2:5432"}));
    const Finding *lock = only(&findings, FINDING_WAITING, SHAPE_SPIKE);
    ck_assert_int_eq(lock->wait, WAIT_LOCK);
    ck_assert_str_eq(lock->function, "update");
    assert_says(lock, "Meanwhile shop in shop.service had");
}
END_TEST

START_TEST(many_threads_at_one_instant_are_no_finding)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(120, SERVING, {DURING(50, 51), .rate = 30, .wait = WAIT_LOCK}));
    assert_count(&findings, 0);
}
END_TEST

START_TEST(a_wait_names_what_it_was_on)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(180, SERVING, {.rate = 0.2, .wait = WAIT_DISK, .on = "/var/log/shop"},
                      {DURING(60, 90), .rate = 3, .wait = WAIT_DISK, .on = "/srv/orders.db"}));
    ck_assert_str_eq(only(&findings, FINDING_WAITING, SHAPE_SPIKE)->on, "/srv/orders.db");
}
END_TEST

START_TEST(a_neighbour_is_named_even_if_only_its_victim_is_selected)
{
    const char *folder = stored(SCENE(
        180, {IN_DB, .rate = 0.5}, {DURING(60, 90), IN_DB, .rate = 3, .wait = WAIT_CPU},
        {DURING(60, 90), .program = "xz", .cgroup = "/backup.service", .rate = 2, .is_job = true}));
    Selection victim = {0};
    OK(text_list_add(&victim.units, "db"));
    Selection selections[] = {{.since_ns = 0}, victim};
    for (size_t i = 0; i < ARRAY_LEN(selections); i++) {
        AUTO_FINDINGS Findings findings = explain_history(folder, selections[i], (Span){0});
        const Finding *contention = only(&findings, FINDING_CONTENTION, SHAPE_SPIKE);
        ck_assert_str_eq(contention->program, "xz");
        ck_assert_str_eq(contention->victim, "db");
    }
}
END_TEST

START_TEST(a_new_job_has_victims_that_the_search_did_not_find)
{
    CLEANUP(series_set_deinit) SeriesSet set = {0};
    AUTO_VEC AnomalyList anomalies = seek_victims(BUDGET_FULL_DETAIL, &set);
    ck_assert_uint_eq(anomalies.count, 2);
    ck_assert_str_eq(series_text(&set, anomalies.items[1].key.name), "db");
    ck_assert_double_eq_tol(anomalies.items[1].during, 0.6, 0.25);
}
END_TEST

START_TEST(a_jvm_that_warms_up_is_no_leak)
{
    AUTO_FINDINGS Findings warm =
        explain(SCENE(180, {.program = "java", .resident_mb = 100},
                      {DURING(0, 60, .climbs = true), .program = "java", .resident_mb = 200},
                      {DURING(60, 180), .program = "java", .resident_mb = 200}));
    assert_count(&warm, 0);
    AUTO_FINDINGS Findings leak =
        explain(SCENE(180, {.program = "java", .resident_mb = 100},
                      {DURING(0, 180, .climbs = true), .program = "java", .resident_mb = 200}));
    only(&leak, FINDING_MEMORY, SHAPE_DRIFT);
}
END_TEST

START_TEST(a_new_programs_leak_begins_no_earlier_than_the_program)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(600, SERVING, {DURING(400, 600), .program = "new", .resident_mb = 150},
                      {DURING(400, 600, .climbs = true), .program = "new", .resident_mb = 600}));
    assert_time(only(&findings, FINDING_MEMORY, SHAPE_DRIFT), 400, 600, 10);
}
END_TEST

START_TEST(a_storm_is_its_parents)
{
    AUTO_FINDINGS Findings findings = explain(
        SCENE(180, SERVING,
              {DURING(60, 75), .program = "grep", .parent = "find", .rate = 1, .is_storm = true}));
    const Finding *storm = only(&findings, FINDING_CHURN, SHAPE_SPIKE);
    ck_assert_str_eq(storm->parent, "find");
    ck_assert_str_eq(storm->program, "grep");
    ck_assert_double_eq_tol(storm->during, 50, 10);
}
END_TEST

START_TEST(a_small_container_at_its_quota_is_a_finding)
{
    AUTO_FINDINGS Findings findings = explain(
        SCENE(180, {.rate = 0.03}, {DURING(60, 120), .rate = 0.07, .stack = "main resize"},
              {DURING(60, 120), .throttled = 0.9}, {DURING(60, 120), .rate = 2, .wait = WAIT_CPU}));
    const Finding *throttled = only(&findings, FINDING_THROTTLED, SHAPE_SPIKE);
    assert_says(throttled, "quota of 0.10 cores in 90% of its periods");
    ck_assert_str_eq(throttled->function, "resize");

    AUTO_FINDINGS Findings always = explain(SCENE(60, {.rate = 0.1}, {.throttled = 0.9}));
    ck_assert(isnan(only(&always, FINDING_THROTTLED, SHAPE_CONSTANT)->before));
}
END_TEST

START_TEST(a_leak_comes_ahead_of_its_kill)
{
    AUTO_FINDINGS Findings findings = explain(SCENE(
        300, SERVING, {.resident_mb = 60}, {DURING(0, 200, .climbs = true), .resident_mb = 400},
        {DURING(200, 210), .kills = 1}));
    const Finding *leak = only(&findings, FINDING_MEMORY, SHAPE_DRIFT);
    ck_assert_str_eq(leak->program, "shop");
    assert_says(leak, "1 process killed");
}
END_TEST

START_TEST(a_schedule_is_said_once_and_after_what_is_new)
{
    AUTO_FINDINGS Findings findings = explain(
        SCENE(600, SERVING, {DURING(20, 35, .every = 60), .rate = 1, .stack = "main report"},
              {DURING(300, 306), IN_DB, .rate = 1}));
    assert_count(&findings, 2);
    ck_assert_str_eq(findings.list.items[0].program, "db");
    const Finding *job = &findings.list.items[1];
    ck_assert_uint_eq(job->occurrences.count, 10);
    ck_assert_double_eq_tol((double)job->period_ns / NS_PER_S, 60, 0.5);
    ck_assert_str_eq(job->function, "report");
}
END_TEST

START_TEST(gaps_losses_jobs_and_perfsnap_itself_are_no_findings)
{
    Scene scene = *SCENE(
        600, {.rate = 1.5}, {DURING(400, 430), .program = "perfsnap-export", .rate = 1},
        {DURING(100, 400), .rate = 50, .wait = WAIT_IDLE},
        {DURING(450, 451), .program = "gzip", .rate = 1, .is_job = true},
        {DURING(500, 560), .program = "sleep", .rate = 2, .wait = WAIT_SLEEP, .is_job = true},
        {DURING(500, 560), .program = "bash", .rate = 2, .wait = WAIT_CHILD});
    scene.losing = (When){0, .to = 130};
    scene.stalled = (When){130, .to = 240};
    scene.gap = (When){240, .to = 360};
    AUTO_FINDINGS Findings findings = explain(&scene);
    assert_count(&findings, 0);
}
END_TEST

START_TEST(a_baseline_shows_what_fills_the_span)
{
    const char *folder =
        stored(SCENE(600, SERVING, {DURING(300, 600), .rate = 0.6, .stack = "main retry"}));
    Selection late = {.since_ns = SCENE_START + 7 * MINUTE};
    AUTO_FINDINGS Findings alone = explain_history(folder, late, (Span){0});
    assert_count(&alone, 0);
    AUTO_FINDINGS Findings against =
        explain_history(folder, late, (Span){SCENE_START, SCENE_START + 2 * MINUTE});
    assert_time(only(&against, FINDING_CPU, SHAPE_STEP), 420, 600, 0.5);
    ck_assert_str_eq(against.list.items->function, "retry");
}
END_TEST

START_TEST(hosts_are_judged_apart)
{
    const char *folder = stored(&(Scene){180, "big", .loads = {{.rate = 8}}});
    scene_store(&(Scene){180, "small", .loads = {SERVING, {DURING(60, 70), .rate = 1}}}, 60,
                folder);
    AUTO_FINDINGS Findings findings = explain_history(folder, (Selection){0}, (Span){0});
    assert_says(only(&findings, FINDING_CPU, SHAPE_SPIKE), "on small used");
}
END_TEST

START_TEST(a_spike_and_a_step_are_found_as_the_history_ages)
{
    const char *folder = stored(SCENE(10 * 3600, {.rate = 0.2}, {IN_DB, .rate = 0.1},
                                      {DURING(9000, 9004), .rate = 2, .stack = "main purge"},
                                      {DURING(7 * 3600, 10 * 3600), IN_DB, .rate = 0.4}));
    for (unsigned level = LEVEL_WINDOW; level <= LEVEL_HOUR; level++) {
        AUTO_FINDINGS Findings findings = explain_history(folder, (Selection){0}, (Span){0});
        assert_count(&findings, 2);
        ck_assert_str_eq(findings.list.items[0].program, "db");
        assert_time(&findings.list.items[0], 7 * 3600, 10 * 3600, 5);
        ck_assert_str_eq(findings.list.items[1].function, "purge");
        assert_time(&findings.list.items[1], 9000, 9004, 4);
        coarsen(folder, level);
    }
}
END_TEST

static bool has_anomaly(const Scene *scene, Random *random)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(series_set_deinit) SeriesSet set = {0};
    AUTO_VEC AnomalyList anomalies = {0};
    scene_sample(scene, random, 0, scene->seconds, &profile);
    OK(series_add_samples(&set, &profile));
    OK(series_add_usage(&set, &profile));
    OK(search_anomalies(&set, (Scope){.judged = ALL_TIME}, &anomalies));
    anomalies_drop_ordinary(&set, &anomalies);
    return anomalies.count > 0;
}

static unsigned count_with_anomalies(const Scene *scene, unsigned spans)
{
    Random random = random_seeded();
    unsigned count = 0;
    for (unsigned i = 0; i < spans; i++)
        count += has_anomaly(scene, &random);
    return count;
}

START_TEST(noise_and_wandering_traffic_seldom_make_a_finding)
{
    static const unsigned lengths[] = {60, 120, 600};
    for (size_t i = 0; i < ARRAY_LEN(lengths); i++) {
        Scene *quiet = SCENE(
            lengths[i], {.rate = 0.4, .wander = 0.35}, {IN_DB, .rate = 0.1, .wander = 0.5},
            {.rate = 0.3, .wait = WAIT_DISK}, {.rate = 3, .wait = WAIT_NETWORK, .wander = 0.2},
            {IN_DB, .rate = 0.1, .wait = WAIT_LOCK}, {.rate = 0.3, .wait = WAIT_CPU});
        ck_assert_uint_le(count_with_anomalies(quiet, 100), 5);
    }
}
END_TEST

START_TEST(modest_incidents_are_seldom_missed)
{
    const Load incidents[] = {
        {DURING(50, 54), .rate = 1},
        {DURING(50, 120), .rate = 0.4},
        {DURING(10, 120, .climbs = true), .rate = 1},
        {DURING(50, 70), .rate = 1.5, .wait = WAIT_LOCK},
    };
    for (size_t i = 0; i < ARRAY_LEN(incidents); i++) {
        Scene *scene = SCENE(120, {.rate = 0.3, .wander = 0.2}, {.rate = 0.1, .wait = WAIT_LOCK},
                             incidents[i]);
        unsigned found = count_with_anomalies(scene, 100);
        ck_assert_msg(found >= 90, "incident %zu was found %u times in 100", i, found);
    }
}
END_TEST

START_TEST(a_machine_short_of_memory_blames_only_a_program_that_faults_much)
{
    for (int much = 0; much <= 1; much++) {
        Scene *scene =
            SCENE(300, {.rate = 1.5},
                  {DURING(100, 160), .rate = much ? 0.2 : 0.02, .stack = "main grow k_page_fault"});
        scene->short_of_memory = (When){100, .to = 160};
        AUTO_FINDINGS Findings findings = explain(scene);
        const Finding *finding = only(&findings, FINDING_MEMORY, SHAPE_SPIKE);
        assert_says(finding, "The machine was stalled");
        assert_says(finding, much ? "shop spent the most" : "point to no program");
        ck_assert_str_eq(finding->program, much ? "shop" : "");
        ck_assert_str_eq(finding->function, much ? "grow" : "");
    }
}
END_TEST

START_TEST(a_quota_that_many_programs_use_up_blames_none)
{
    Scene *scene = SCENE(120, {.throttled = 0.9});
    const char *programs[] = {"a", "b", "c", "d", "e", "f"};
    for (size_t i = 0; i < ARRAY_LEN(programs); i++)
        scene->loads[i + 1] = (Load){.program = programs[i], .rate = 0.1};
    AUTO_FINDINGS Findings findings = explain(scene);
    ck_assert_str_eq(only(&findings, FINDING_THROTTLED, SHAPE_CONSTANT)->program, "");
}
END_TEST

START_TEST(a_program_that_waits_for_a_cpu_is_not_its_own_victim)
{
    AUTO_FINDINGS Findings findings =
        explain(SCENE(300, SERVING, {DURING(100, 160), .rate = 1},
                      {DURING(100, 160), .rate = 1, .wait = WAIT_CPU}));
    const Finding *spike = only(&findings, FINDING_CPU, SHAPE_SPIKE);
    assert_says(spike, "Meanwhile shop in shop.service had 1.0 threads waiting for a CPU.");
    ck_assert_str_eq(spike->victim, "");
}
END_TEST

START_TEST(a_summary_has_no_parameters_and_no_capital_within_a_sentence)
{
    AUTO_FINDINGS Findings findings = explain(SCENE(
        300, SERVING,
        {DURING(100, 160), .rate = 1, .stack = "Job::operator() Cart::sum(void(*)(int))const"},
        {DURING(100, 160), .cgroup = "/", .throttled = 0.4}));
    const Finding *spike = only(&findings, FINDING_CPU, SHAPE_SPIKE);
    assert_says(spike,
                "is in Cart::sum (app.c:28), called from Job::operator(). Meanwhile the root");
    ck_assert_str_eq(spike->function, "Cart::sum(void(*)(int))const");
}
END_TEST

START_TEST(a_cause_is_sought_only_within_reach)
{
    CLEANUP(series_set_deinit) SeriesSet set = {0};
    AnomalyList list = {0};
    Anomaly job = {.key.measure = MEASURE_CPU, .span = {0, UINT64_MAX / 2}, .cause = NO_CAUSE};
    OK(VEC_PUSH(&list, job));
    for (uint64_t i = 1; i <= CAUSES_REACH + 1; i++) {
        Anomaly wait = {.key = {MEASURE_WAITING, .wait = WAIT_CPU},
                        .span = {i * NS_PER_MINUTE, i * NS_PER_MINUTE + NS_PER_S},
                        .cause = NO_CAUSE};
        OK(VEC_PUSH(&list, wait));
    }
    causes_link(&set, &list);
    ck_assert_uint_eq(list.items[CAUSES_REACH].cause, 0);
    ck_assert_uint_eq(list.items[CAUSES_REACH + 1].cause, NO_CAUSE);
    VEC_DEINIT(&list);
}
END_TEST

UNIT_TESTS(a_machine_short_of_memory_blames_only_a_program_that_faults_much,
           a_quota_that_many_programs_use_up_blames_none,
           a_program_that_waits_for_a_cpu_is_not_its_own_victim,
           a_summary_has_no_parameters_and_no_capital_within_a_sentence,
           a_cause_is_sought_only_within_reach, a_spike_is_in_the_deepest_function_of_the_program,
           a_rise_that_is_shared_by_callees_is_in_their_caller,
           a_step_may_fill_most_of_the_span_and_names_its_build,
           a_build_without_an_id_is_new_if_its_functions_moved, a_drift_needs_no_edge,
           a_slight_climb_counts_only_if_one_function_grew, a_stopped_server_explains_its_clients,
           a_lock_explains_its_clients_and_the_dip_in_cpu_time,
           many_threads_at_one_instant_are_no_finding, a_wait_names_what_it_was_on,
           a_neighbour_is_named_even_if_only_its_victim_is_selected,
           a_new_job_has_victims_that_the_search_did_not_find, a_jvm_that_warms_up_is_no_leak,
           a_new_programs_leak_begins_no_earlier_than_the_program, a_storm_is_its_parents,
           a_small_container_at_its_quota_is_a_finding, a_leak_comes_ahead_of_its_kill,
           a_schedule_is_said_once_and_after_what_is_new,
           gaps_losses_jobs_and_perfsnap_itself_are_no_findings,
           a_baseline_shows_what_fills_the_span, hosts_are_judged_apart,
           a_spike_and_a_step_are_found_as_the_history_ages,
           noise_and_wandering_traffic_seldom_make_a_finding, modest_incidents_are_seldom_missed)

/* Scenarios of windows in simulated time. */
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>

#include "common/spool/format.h"
#include "common/unwind/architecture.h"
#include "daemon/recording/scenario.h"
#include "daemon/recording/shedding.h"
#include "daemon/stacks/runtime-lookups.h"
#include "support/unit.h"

static void take_sample(Scenario *s)
{
    ck_assert(feed_user_sample(&s->samples, now(s), (uint64_t[]){CODE + 16}, 1));
}

/* One with a copied stack, which needs an unwind rule. */
static void take_sample_to_unwind(Scenario *s, uint64_t cgroup_id)
{
    uint64_t registers[64] = {0};
    registers[architecture_native()->sample.program_counter] = CODE + 16;
    Sample sample = {.time_ns = now(s).time_ns,
                     .address = CODE + 16,
                     .period = FEED_PERIOD,
                     .pid = PID,
                     .tid = PID,
                     .cgroup_id = cgroup_id,
                     .mode = PERF_RECORD_MISC_USER,
                     .registers = registers,
                     .is_64_bit = true};
    aggregator_add(&s->pipeline.aggregator, s->pipeline.windows.open, 0, &sample);
}

static void take_sample_in_cgroup(Scenario *s, pid_t tid, uint64_t cgroup_id)
{
    Sample sample = {.time_ns = now(s).time_ns,
                     .address = CODE + 16,
                     .period = FEED_PERIOD,
                     .pid = PID,
                     .tid = tid,
                     .cgroup_id = cgroup_id,
                     .mode = PERF_RECORD_MISC_USER};
    aggregator_add(&s->pipeline.aggregator, s->pipeline.windows.open, 0, &sample);
}

START_TEST(windows_meet_and_samples_keep_their_seconds)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile first = {0};
    CLEANUP(profile_deinit) Profile second = {0};
    scenario_init(&s, -1);
    pass(&s, 59500 * NS_PER_MS);
    take_sample(&s);
    pass(&s, 500 * NS_PER_MS);
    cut(&s);
    pass(&s, 3 * NS_PER_S);
    take_sample(&s);
    pass(&s, NS_PER_S);
    cut(&s);

    finish(&s, &first);
    finish(&s, &second);
    ck_assert_uint_eq(first.start_ns, START_NS);
    ck_assert_uint_eq(first.end_ns, START_NS + 60 * NS_PER_S);
    ck_assert_uint_eq(second.start_ns, first.end_ns);
    ck_assert_uint_eq(first.buckets.items[0].second, 59);
    ck_assert_uint_eq(second.buckets.items[0].second, 3);
}

static void throttle(Scenario *s, uint16_t type)
{
    struct {
        struct perf_event_header header;
        uint64_t time_ns, id, stream_id, who, time_again_ns;
    } record = {{type, 0, sizeof(record)}, .time_again_ns = s->time.now_ns};
    ck_assert(feed_raw(&s->samples, &record, sizeof(record)));
}

/* A sample is due every millisecond. */
static void run_for(Scenario *s, unsigned ms, bool is_drained)
{
    for (unsigned i = 0; i < ms; i++) {
        s->time.now_ns += NS_PER_MS;
        feed_user_sample(&s->samples, (Who){s->time.now_ns, PID, PID}, (uint64_t[]){CODE + 16}, 1);
        if (is_drained)
            pipeline_drain(&s->pipeline);
    }
}

START_TEST(what_is_lost_or_throttled_fills_up_its_own_seconds_of_the_clock)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile first = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    pass(&s, 700 * NS_PER_MS);
    cut(&s);
    run_for(&s, 800, true);
    run_for(&s, 4000, false);
    pipeline_drain(&s.pipeline);
    run_for(&s, 500, true);
    for (int tick = 0; tick < 100; tick++) {
        run_for(&s, 6, true);
        throttle(&s, PERF_RECORD_THROTTLE);
        s.time.now_ns += 4 * NS_PER_MS;
        throttle(&s, PERF_RECORD_UNTHROTTLE);
    }
    cut(&s);
    finish(&s, &first);
    finish(&s, &profile);

    double weights[7] = {0};
    Loss total = {0};
    VEC_FOREACH (bucket, &profile.buckets)
        weights[bucket->second] += (double)bucket->count.weight;
    VEC_FOREACH (loss, &profile.losses) {
        weights[loss->key.second] += (double)loss->weight;
        loss_add(&total, loss);
    }
    for (size_t second = 0; second < ARRAY_LEN(weights); second++)
        ck_assert_double_eq_tol(weights[second] / FEED_PERIOD, second == 0 ? 300 : 1000, 5);
    ck_assert_uint_gt(total.samples, 2000);
    ck_assert_uint_eq(total.samples, profile.cpus.items[0].lost);
    ck_assert_uint_eq(total.throttled_ns, 400 * NS_PER_MS);
}

START_TEST(setting_the_wall_clock_moves_the_next_window_and_stretches_none)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile first = {0};
    CLEANUP(profile_deinit) Profile second = {0};
    scenario_init(&s, -1);
    pass(&s, 10 * NS_PER_S);
    s.time.epoch_ns -= 3600 * NS_PER_S;
    cut(&s);
    cut(&s);

    finish(&s, &first);
    finish(&s, &second);
    ck_assert_uint_eq(first.end_ns, START_NS + 10 * NS_PER_S);
    ck_assert_uint_eq(second.start_ns, first.end_ns - 3600 * NS_PER_S);
}

START_TEST(a_pending_sample_holds_its_window_until_its_time_is_up)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    take_sample_to_unwind(&s, 0);
    cut(&s);

    pass(&s, policy_always_on.max_pending_ns - NS_PER_MS);
    ck_assert_int_eq(s.pipeline.windows.oldest->phase, WINDOW_AWAITS_SAMPLES);
    ck_assert_uint_eq(s.pipeline.stats.events[0].samples, 0);
    pass(&s, NS_PER_MS);
    ck_assert_uint_eq(s.pipeline.stats.events[0].samples, 1);

    finish(&s, &profile);
    ck_assert_uint_eq(profile.entries.items[0].count.samples, 1);
    ck_assert(profile.stacks.items[0].truncated);
}

static SpoolSummary await_chunk(Scenario *s)
{
    SpoolSummary summary = {0};
    while (spool_summarize(*spool_file_fd(s->pipeline.windows.open->file), &summary, NULL) < 0 ||
           summary.end_ns + NS_PER_MS <= s->time.now_ns + s->pipeline.processes.epoch_ns) {
        poll(&(struct pollfd){mailbox_fd(s->pipeline.mailbox), POLLIN, 0}, 1, 1);
        mailbox_dispatch(s->pipeline.mailbox);
    }
    return summary;
}

START_TEST(a_spool_is_complete_only_up_to_the_second_of_a_pending_sample)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    pass(&s, PIPELINE_FLUSH_INTERVAL_NS - NS_PER_MS); /* so the next round flushes */
    take_sample_to_unwind(&s, 0);
    ck_assert_uint_eq(s.pipeline.windows.open->pending_samples, 1);
    pass(&s, NS_PER_S);
    ck_assert_uint_eq(await_chunk(&s).complete_ns, START_NS + NS_PER_S);

    pass(&s, policy_always_on.max_pending_ns);
    SpoolSummary summary = await_chunk(&s);
    ck_assert_uint_eq(summary.complete_ns, summary.end_ns);
}

static uint64_t samples_in_cgroup(const Profile *profile, const char *cgroup)
{
    uint64_t samples = 0;
    VEC_FOREACH (entry, &profile->entries)
        if (text_equal(profile_text(profile, entry->key.cgroup), cgroup))
            samples += entry->count.samples;
    return samples;
}

START_TEST(a_sample_keeps_the_cgroup_of_its_instant)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    Cgroups *cgroups = &s.pipeline.cgroups;
    cgroups->ids_are_valid = true;
    OK(cgroups_add(cgroups, 1, "/first"));

    take_sample_to_unwind(&s, 1); /* it is counted last of all */
    ck_assert_uint_eq(s.pipeline.stats.events[0].samples, 0);
    take_sample_in_cgroup(&s, PID, 1);
    take_sample_in_cgroup(&s, PID, 2); /* this cgroup's path is never learnt */
    take_sample_in_cgroup(&s, PID, 3); /* and this one's late */
    take_sample_in_cgroup(&s, PID, 3);
    OK(cgroups_add(cgroups, 3, "/late"));
    take_sample_in_cgroup(&s, PID, 3);
    s.pipeline.scanner.pause_until_ns = UINT64_MAX; /* a scan would bring this machine's cgroups */
    cut(&s);
    pass(&s, policy_always_on.max_pending_ns);

    finish(&s, &profile);
    ck_assert_uint_eq(profile.processes.count, 1);
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/first"), 2);
    ck_assert_uint_eq(samples_in_cgroup(&profile, ""), 1);
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/late"), 3);
}

START_TEST(threads_in_different_cgroups_take_turns_at_no_cost_to_the_spool)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    s.pipeline.cgroups.ids_are_valid = true;
    OK(cgroups_add(&s.pipeline.cgroups, 1, "/first"));
    OK(cgroups_add(&s.pipeline.cgroups, 2, "/second"));

    const Window *window = s.pipeline.windows.open;
    size_t first_turn_bytes = 0;
    for (int turn = 0; turn < 100; turn++) {
        take_sample_in_cgroup(&s, PID, 1);
        take_sample_in_cgroup(&s, PID + 1, 2);
        if (turn == 0)
            first_turn_bytes = window->definitions.size;
    }
    ck_assert_uint_eq(window->definitions.size, first_turn_bytes);
    ck_assert_uint_eq(window->entries.count, 2);
    cut(&s);

    finish(&s, &profile);
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/first"), 100);
    ck_assert_uint_eq(samples_in_cgroup(&profile, "/second"), 100);
}

START_TEST(a_window_goes_on_without_names_that_never_come)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);

    take_sample(&s);
    pipeline_drain(&s.pipeline);
    s.pipeline.windows.open->offsets->want_name.count = 0; /* as if sent, and never answered */
    cut(&s);

    pass(&s, WINDOW_SYMBOLS_TIMEOUT_NS - NS_PER_MS);
    ck_assert_int_eq(s.pipeline.windows.oldest->phase, WINDOW_AWAITS_NAMES);
    pass(&s, NS_PER_MS);
    ck_assert_int_eq(s.pipeline.windows.oldest->phase, WINDOW_AWAITS_DISK);
}

START_TEST(samples_reach_the_spool_within_one_interval)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    const RingCounts *ring = s.pipeline.windows.open->rings.items;
    for (uint64_t taken = 1; taken <= 20; taken++) {
        uint64_t taken_ns = s.time.now_ns;
        take_sample(&s);
        while (ring->flushed_samples < taken)
            pass(&s, pipeline_sleep_ns(&s.pipeline));
        ck_assert_uint_le(s.time.now_ns - taken_ns, PIPELINE_FLUSH_INTERVAL_NS + 1);
    }
}

static uint64_t sleep_after_mapping(Scenario *s, uint64_t inode, const char *path)
{
    ck_assert(feed_map(&s->sideband, now(s), CODE + inode * MIB, MIB, inode, path));
    pass(s, PIPELINE_FLUSH_INTERVAL_NS);
    return pipeline_sleep_ns(&s->pipeline);
}

START_TEST(rounds_are_short_only_while_new_files_come)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    pass(&s, 10 * NS_PER_S);
    s.pipeline.opens_are_queued = false; /* however slow the thread that opens is */
    uint64_t calm_ns = pipeline_sleep_ns(&s.pipeline);
    ck_assert_uint_gt(calm_ns, 900 * NS_PER_MS);
    ck_assert_uint_le(calm_ns + policy_always_on.max_pending_ns + PIPELINE_FLUSH_INTERVAL_NS,
                      5 * NS_PER_S);
    ck_assert_uint_le(sleep_after_mapping(&s, 1, "/nowhere/app"), calm_ns / 2);
    ck_assert_uint_le(sleep_after_mapping(&s, 2, "/nowhere/new"), 250 * NS_PER_MS);
}

static void name_new_offsets(OffsetTable *table, const char *name)
{
    uint32_t location = OK(catalog_add_placeholder(&table->catalog, name));
    for (size_t id = OFFSET_PLACEHOLDERS; id < table->all.count; id++)
        if (table->all.items[id].location == NO_LOCATION)
            table->all.items[id].location = location;
}

START_TEST(a_jit_stack_that_repeats_is_stored_once_for_each_name_that_it_has_had)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    ck_assert(feed_map(&s.sideband, now(&s), CODE + MIB, MIB, 0, "//anon"));
    Window *window = s.pipeline.windows.open;
    static const char *const names[] = {"old", "old", "old", "new", "new", "old"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        uint64_t chain[] = {CODE + MIB + 16, CODE + MIB + 64};
        ck_assert(feed_user_sample(&s.samples, now(&s), chain, ARRAY_LEN(chain)));
        pipeline_drain(&s.pipeline);
        name_new_offsets(window->offsets, names[i]);
        pass(&s, 3 * NS_PER_S);
    }
    ck_assert_uint_eq(window->stacks.count, ARRAY_LEN(names));
    ck_assert_uint_eq(window->spooled.distinct_stacks, 2);
    ck_assert_uint_eq(window->frames.count, 2 * 2);
    cut(&s);

    finish(&s, &profile);
    ck_assert_uint_eq(profile.buckets.count, ARRAY_LEN(names));
    VEC_FOREACH (bucket, &profile.buckets) {
        const Stack *stack = &profile.stacks.items[profile.entries.items[bucket->entry].key.stack];
        const Catalog *catalog = &profile.catalog;
        uint32_t symbol = catalog->locations.items[profile_frames(&profile, stack)[0]].symbol;
        ck_assert_str_eq(catalog_text(catalog, catalog->symbols.items[symbol].name),
                         names[bucket->second / 3]);
    }
}

static void assert_pending_in_a_new_table(UnwindRule rule, bool is_pending)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    pass(&s, 3600 * NS_PER_S);
    take_sample_to_unwind(&s, 0);
    OffsetTable *old = s.pipeline.windows.open->offsets;
    offset_table_set_rule(old, OFFSET_PLACEHOLDERS, &(UnwindRow){.rule = rule});
    take_sample_to_unwind(&s, 0);
    ck_assert_uint_ge(s.pipeline.stats.events[0].samples, 1);
    cut(&s);

    OffsetTable *table = s.pipeline.windows.open->offsets;
    ck_assert_ptr_ne(table, old);
    uint32_t id = OK(offset_table_intern(table, old->all.items[OFFSET_PLACEHOLDERS].key, true));
    ck_assert_int_eq(offset_table_find_rule(table, id)->kind == UNWIND_PENDING, is_pending);
}

START_TEST(an_aged_table_hands_on_the_rules_that_no_debug_file_could_improve)
{
    assert_pending_in_a_new_table((UnwindRule){.kind = UNWIND_ROOT}, false);
    assert_pending_in_a_new_table((UnwindRule){.kind = UNWIND_NONE}, true);
    assert_pending_in_a_new_table((UnwindRule){.kind = UNWIND_ROOT, .flags = UNWIND_FROM_CODE},
                                  true);
}

START_TEST(an_ended_window_has_the_budget_level_that_cost_its_pending_samples_their_callers)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    take_sample_to_unwind(&s, 0);
    cut(&s);
    shedding_apply(&s.pipeline, BUDGET_NO_CALLERS);
    pass(&s, policy_always_on.max_pending_ns);

    finish(&s, &profile);
    ck_assert_int_eq(profile.sources.items[0].budget_level, BUDGET_NO_CALLERS);
}

START_TEST(lost_samples_weigh_the_period_that_the_budget_has_set)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    run_for(&s, 800, true);
    s.samples.ring->layout.period *= 4; /* a ring in plain memory takes no ioctl */
    run_for(&s, 4000, false);
    pipeline_drain(&s.pipeline);
    run_for(&s, 1, true);
    cut(&s);

    finish(&s, &profile);
    Loss total = {0};
    VEC_FOREACH (loss, &profile.losses)
        loss_add(&total, loss);
    ck_assert_uint_gt(total.samples, 0);
    ck_assert_uint_eq(total.weight, total.samples * 4 * FEED_PERIOD);
}

START_TEST(no_lookup_waits_for_an_interpreter_that_was_opened_as_the_budget_deferred_it)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    s.options.runtimes = 1U << LANGUAGE_PHP;
    ProcessImage *image = processes_find(&s.pipeline.processes, PID);
    maps_find(image->maps, CODE)->file->runtime.mapped.language = LANGUAGE_PHP;
    s.pipeline.runtimes.recognition.has_found = true;
    shedding_apply(&s.pipeline, BUDGET_NO_CALLERS);
    pass(&s, NS_PER_MS);
    ck_assert_int_eq(image->scripts->state, FILE_UNOPENED);

    OK(pinned_file_new(&image->scripts->pinned, PINNED_SCRIPTS, "[php]"));
    image->scripts->state = FILE_OPEN;
    pass(&s, NS_PER_MS);
    ck_assert(!runtime_lookup_must_wait(image->scripts, true));
}

START_TEST(under_a_filter_a_file_is_searched_for_a_runtime_in_the_round_of_its_first_sample)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    scenario_init(&s, -1);
    OK(text_list_add(&s.options.include, "program:app"));
    const File *file = pretend_program_is_open(&s);
    pass(&s, 2 * NS_PER_S);
    ck_assert_uint_eq(file->runtime.mapped.next_ask_ns, 0);
    take_sample(&s);
    pass(&s, NS_PER_MS);
    ck_assert_uint_eq(file->runtime.mapped.next_ask_ns, UINT64_MAX);
    text_list_deinit(&s.options.include);
}

typedef struct Stall {
    Job job;
    sem_t begun, released;
} Stall;

static void run_stall(Job *job)
{
    Stall *stall = CONTAINER_OF(job, Stall, job);
    sem_post(&stall->begun);
    sem_wait(&stall->released);
}

static void keep_stall(UNUSED Job *job)
{
}

START_TEST(a_window_that_the_disk_never_takes_counts_as_lost_and_leaves_no_spool)
{
    char folder[] = "/tmp/perfsnap-test-XXXXXX";
    AUTO_CLOSE int folder_fd = OK(SYS(open(mkdtemp(folder), O_DIRECTORY | O_CLOEXEC)));
    Stall stall = {.job = {.run = run_stall, .destroy = keep_stall}};
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile next = {0};
    scenario_init(&s, folder_fd);
    sem_init(&stall.begun, 0, 0);
    sem_init(&stall.released, 0, 0);
    pool_submit(s.pipeline.windows.spool_pool, &stall.job);
    sem_wait(&stall.begun);
    ck_assert_int_eq(faccessat(folder_fd, "1.spool", F_OK, 0), 0);
    take_sample(&s);
    s.samples.ring->unreadable = 2;
    pipeline_drain(&s.pipeline);
    cut(&s);

    FinishedWindow window;
    pass(&s, WINDOW_DISK_TIMEOUT_NS - NS_PER_MS);
    ck_assert(!window_queue_pop(&s.pipeline.windows, s.time.now_ns, &window));
    pass(&s, NS_PER_MS);
    ck_assert(window_queue_pop(&s.pipeline.windows, s.time.now_ns, &window));
    ck_assert_int_eq(window.spool_fd, -1);

    sem_post(&stall.released);
    cut(&s);
    finish(&s, &next);
    ck_assert_uint_eq(next.cpus.items[0].lost, 3);
    ck_assert_uint_eq(s.pipeline.stats.events[0].lost, 3);
    OK(SYS(unlinkat(folder_fd, "2.spool", 0)));
    ck_assert_int_eq(faccessat(folder_fd, "1.spool", F_OK, 0), -1);
    window_queue_stop(&s.pipeline.windows, s.time.now_ns);
    profile_deinit(&next);
    finish(&s, &next);
    OK(SYS(unlinkat(folder_fd, "3.spool", 0)));
    OK(SYS(rmdir(folder)));
}

static void assert_arguments_load_as(const char *arguments, size_t size, const char *ending)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    take_sample(&s);
    pass(&s, PIPELINE_FLUSH_INTERVAL_NS);
    pass(&s, NS_PER_MS);
    ProcessReading reading = {READING_AT_EXEC, s.time.now_ns, PID, .uid = 0, .name = "app"};
    buffer_append(&reading.arguments, arguments, size);
    lineage_tracker_add(&s.pipeline.lineage, &reading);
    cut(&s);

    finish(&s, &profile);
    const Process *process = &profile.processes.items[0];
    ck_assert_uint_eq(process->lineage.uid_plus_one, 1);
    ck_assert_str_eq(profile_text(&profile, process->lineage.user), "root");
    const char *line = profile_text(&profile, process->arguments);
    ck_assert_msg(text_ends_with(line, ending), "%s", line);
}

START_TEST(a_user_and_arguments_that_are_learnt_after_a_flush_reach_the_spool)
{
    static const char odd[] = "app\0-x\0\0it's $HOME\0\x1b[0m\xff";
    assert_arguments_load_as(odd, sizeof(odd), "app -x '' 'it'\\''s $HOME' '\\x1b[0m\\xff'");
    char endless[SPOOL_ARGUMENTS_MAX_BYTES];
    memset(endless, 'a', sizeof(endless));
    assert_arguments_load_as(endless, sizeof(endless), "aaa…");
}

UNIT_TESTS(a_user_and_arguments_that_are_learnt_after_a_flush_reach_the_spool,
           what_is_lost_or_throttled_fills_up_its_own_seconds_of_the_clock,
           windows_meet_and_samples_keep_their_seconds,
           setting_the_wall_clock_moves_the_next_window_and_stretches_none,
           a_pending_sample_holds_its_window_until_its_time_is_up,
           a_spool_is_complete_only_up_to_the_second_of_a_pending_sample,
           a_sample_keeps_the_cgroup_of_its_instant,
           threads_in_different_cgroups_take_turns_at_no_cost_to_the_spool,
           a_jit_stack_that_repeats_is_stored_once_for_each_name_that_it_has_had,
           an_aged_table_hands_on_the_rules_that_no_debug_file_could_improve,
           an_ended_window_has_the_budget_level_that_cost_its_pending_samples_their_callers,
           lost_samples_weigh_the_period_that_the_budget_has_set,
           no_lookup_waits_for_an_interpreter_that_was_opened_as_the_budget_deferred_it,
           under_a_filter_a_file_is_searched_for_a_runtime_in_the_round_of_its_first_sample,
           a_window_goes_on_without_names_that_never_come,
           samples_reach_the_spool_within_one_interval, rounds_are_short_only_while_new_files_come,
           a_window_that_the_disk_never_takes_counts_as_lost_and_leaves_no_spool)

/* Made passes over the threads, through the pipeline and its spools into profiles. */
#include "common/unwind/architecture.h"
#include "daemon/recording/scenario.h"

#define KERNEL_CODE UINT64_C(0xffffffff81000000)

static const WaitState on_disk = {TASK_STATE_UNINTERRUPTIBLE, SYSCALL_SYNC, FILE_TYPE_REGULAR,
                                  WAIT_IN_IOWAIT};
static const uint64_t chain[] = {PERF_CONTEXT_KERNEL, KERNEL_CODE, KERNEL_CODE + 8,
                                 PERF_CONTEXT_USER,   CODE + 16,   CODE + 33};

static void start(Scenario *s)
{
    scenario_init(s, -1);
    s->pipeline.scanner.pause_until_ns = UINT64_MAX; /* a scan would end the made process */
    s->options.waiting_frequency_hz = s->pipeline.stats.waiting.frequency_hz = 1;
    s->time.now_ns += NS_PER_S - (s->time.now_ns + s->time.epoch_ns) % NS_PER_S;
    cut(s);
    CLEANUP(profile_deinit) Profile without_waiting = {0};
    finish(s, &without_waiting);
    ck_assert_uint_eq(without_waiting.events.count, 1);
    s->time.now_ns -= NS_PER_S / 2; /* so that passes fall in the middle of seconds */
}

static TaskSample blocked(pid_t tid, const char *on)
{
    return (TaskSample){.sample = {.address = KERNEL_CODE,
                                   .pid = PID,
                                   .tid = tid,
                                   .mode = PERF_RECORD_MISC_KERNEL,
                                   .chain = chain,
                                   .chain_length = ARRAY_LEN(chain)},
                        .state = on_disk,
                        .on = on};
}

/* With registers, so that it needs an unwind rule, which never comes. */
static TaskSample blocked_with_copy(Scenario *s, pid_t tid)
{
    static uint64_t registers[64];
    ck_assert(feed_map(&s->sideband, now(s), CODE, MIB, 2, "/nowhere/unopened"));
    registers[architecture_native()->sample.program_counter] = CODE + 16;
    TaskSample task = blocked(tid, "");
    task.sample.chain_length = 3;
    task.sample.registers = registers;
    task.sample.is_64_bit = true;
    return task;
}

static void look_after(Scenario *s, uint64_t ns, TaskSample *tasks, size_t count)
{
    pass(s, ns);
    for (size_t i = 0; i < count; i++)
        tasks[i].sample.time_ns = s->time.now_ns;
    TaskPass made = {s->time.now_ns, ns, tasks, count, .thread_count = count};
    waiters_add_pass(&s->pipeline.passes.waiters, s->pipeline.windows.open, &made);
}

static void look(Scenario *s, TaskSample task)
{
    look_after(s, NS_PER_S, &task, 1);
}

static void look_at_unmoved(Scenario *s, unsigned times)
{
    while (times-- > 0)
        look_after(s, NS_PER_S, NULL, 0);
}

static void end_window(Scenario *s, Profile *out)
{
    profile_deinit(out);
    cut(s);
    finish(s, out);
}

static uint64_t waited_ns(const Profile *profile, WaitKind kind, const char *on)
{
    uint64_t ns = 0;
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.wait == kind && text_equal(profile_text(profile, entry->key.on), on))
            ns += entry->count.weight;
    return ns;
}

static const CpuCount *total_of_waits(const Profile *profile)
{
    VEC_FOREACH (cpu, &profile->cpus)
        if (profile->events.items[cpu->event].kind == SAMPLE_WAITING)
            return cpu;
    ck_abort_msg("waiting was not sampled");
    return NULL;
}

static void expect_made_stack(const Profile *profile)
{
    ck_assert_uint_eq(profile->stacks.count, 1);
    const Stack *stack = &profile->stacks.items[0];
    ck_assert_uint_eq(stack->depth, 4);
    ck_assert(!stack->truncated);
    const Catalog *catalog = &profile->catalog;
    for (size_t i = 2; i < 4; i++) {
        const Location *location = &catalog->locations.items[profile_frames(profile, stack)[i]];
        const Symbol *symbol = &catalog->symbols.items[location->symbol];
        ck_assert_str_eq(profile_text(profile, catalog->modules.items[symbol->module].name),
                         "/nowhere/app");
        ck_assert_uint_eq(symbol->address + location->offset, i == 2 ? 16 : 32);
    }
}

START_TEST(a_thread_that_has_not_moved_keeps_its_stack_across_windows_and_tables)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look(&s, blocked(PID, "/srv/db"));
    look_at_unmoved(&s, 2);
    const OffsetTable *first_table = s.pipeline.windows.open->offsets;
    s.pipeline.windows.table_made_ns -= 3600 * NS_PER_S;
    cut(&s);
    ck_assert_ptr_ne(s.pipeline.windows.open->offsets, first_table);
    finish(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/srv/db"), 3 * NS_PER_S);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 3);
    ck_assert_uint_eq(profile.buckets.count, 3);
    for (uint32_t i = 0; i < 3; i++)
        ck_assert_uint_eq(profile.buckets.items[i].second, i);
    expect_made_stack(&profile);

    look_at_unmoved(&s, 5);
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/srv/db"), 5 * NS_PER_S);
    expect_made_stack(&profile);

    const RecordingStats *stats = &s.pipeline.stats;
    ck_assert_uint_eq(stats->events[0].samples + stats->user_stacks + stats->named_samples +
                          stats->unnamed_samples + stats->recent_names.samples,
                      0);
}

START_TEST(a_wait_is_copied_again_for_a_new_plan_and_keeps_its_script_frames_in_place)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look(&s, blocked(PID, ""));
    ProcessImage *image = processes_find(&s.pipeline.processes, PID);
    image->scripts = files_add(&s.pipeline.processes.files, FILE_SCRIPTS, "[python]", 0);
    OK(script_sampler_set_plan(&s.pipeline.scripts, image, &(WalkPlan){.kind = WALK_KIND_PYTHON}));
    look_at_unmoved(&s, 3);
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.count, 1);

    ScriptStack *script = calloc(1, KIB);
    ck_assert(script);
    *script = (ScriptStack){image->plan->id, 1, .frame_sp_count = 2};
    script->frames[0].stack_address = 1100;
    memcpy(&script->frames[1], (uint64_t[]){1000, 2000}, 2 * sizeof(uint64_t));
    TaskSample task = blocked(PID, "");
    task.sample.script = script;
    look(&s, task);
    free(script);
    s.pipeline.windows.table_made_ns -= 3600 * NS_PER_S;
    end_window(&s, &profile);
    look_at_unmoved(&s, 2);
    end_window(&s, &profile);

    const Catalog *catalog = &profile.catalog;
    ck_assert_uint_eq(profile.stacks.count, 1);
    ck_assert_uint_eq(profile.stacks.items[0].depth, 5);
    uint32_t location = profile_frames(&profile, &profile.stacks.items[0])[3];
    uint32_t module = catalog->symbols.items[catalog->locations.items[location].symbol].module;
    ck_assert_str_eq(profile_text(&profile, catalog->modules.items[module].name), "[python]");
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.count, 1);
}

START_TEST(a_wait_ends_when_its_thread_moves_runs_or_ends)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look(&s, blocked(PID, "/moved"));
    look(&s, blocked(PID, "/ran"));
    look(&s, (TaskSample){{.pid = PID, .tid = PID}, .on_cpu = true});
    look(&s, blocked(PID + 1, "/ended"));
    look(&s, (TaskSample){{.pid = PID, .tid = PID + 1}, .ended = true});
    look_at_unmoved(&s, 3);
    end_window(&s, &profile);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 3);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/moved"), NS_PER_S);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/ran"), NS_PER_S);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/ended"), NS_PER_S);
    ck_assert_uint_eq(s.pipeline.passes.waiters.by_tid.entries.count, 1);
}

START_TEST(a_thread_that_was_stuck_at_the_first_pass_counts_from_there)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look_after(&s, 0, (TaskSample[]){blocked(PID, "")}, 1);
    look_at_unmoved(&s, 2);
    end_window(&s, &profile);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 2);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, ""), 2 * NS_PER_S);
}

START_TEST(a_reading_of_cgroups_holds_until_a_pass_sees_the_thread_in_others)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    start(&s);
    TaskSample task = blocked(PID, "");
    task.cgroup_set = 1;
    look(&s, task);

    ProcessImage *image = processes_find(&s.pipeline.processes, PID);
    TaskCgroup *cgroup = &((Task *)map_get(&image->tasks, PID))->cgroup;
    cgroup->latest = cgroup_reading_parse((char[]){"1:cpu:/first\n"});
    cgroup->requested_ns = cgroup->latest->read_ns = s.time.now_ns;
    look(&s, task);
    look_at_unmoved(&s, 5);
    uint64_t confirmed_ns = s.time.now_ns;
    ck_assert_uint_eq(cgroup->latest->read_ns, confirmed_ns);

    task.cgroup_set = 2;
    look(&s, task);
    look_at_unmoved(&s, 1);
    ck_assert_uint_eq(cgroup->latest->read_ns, confirmed_ns);
}
END_TEST

START_TEST(time_spent_runnable_is_the_run_delay_alone)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    for (int i = 0; i < 100; i++) {
        TaskSample task = blocked(PID, "");
        task.state = i % 4 == 0 ? on_disk : (WaitState){.task = TASK_STATE_RUNNABLE};
        task.on_cpu = i % 4 == 1;
        task.run_delay_ns = NS_PER_S / 8 * (i % 5);
        look(&s, task);
    }
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_CPU, ""), 25 * NS_PER_S);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, ""), 25 * NS_PER_S);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 50);
}

START_TEST(a_delay_is_not_blamed_on_the_place_where_its_thread_sleeps)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    TaskSample task = blocked(PID, "/srv/db");
    task.run_delay_ns = NS_PER_S;
    look(&s, task);
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_CPU, ""), NS_PER_S);
    VEC_FOREACH (entry, &profile.entries) {
        const Catalog *catalog = &profile.catalog;
        uint32_t leaf = catalog->locations.items[profile_leaf(&profile, entry)].symbol;
        ck_assert(text_equal(profile_text(&profile, catalog->symbols.items[leaf].name),
                             NAME_NO_STACK) == (entry->key.wait == WAIT_CPU));
    }
}

START_TEST(a_pending_wait_keeps_its_samples_in_their_own_windows)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile first = {0};
    CLEANUP(profile_deinit) Profile second = {0};
    start(&s);
    uint64_t step_ns = 100 * NS_PER_MS;
    s.options.waiting_frequency_hz = NS_PER_S / step_ns;
    look_after(&s, step_ns, (TaskSample[]){blocked_with_copy(&s, PID)}, 1);
    look_after(&s, step_ns, NULL, 0);
    cut(&s);
    look_after(&s, step_ns, NULL, 0);
    look_after(&s, step_ns, (TaskSample[]){blocked(PID, "/next")}, 1);
    ck_assert_int_eq(s.pipeline.windows.oldest->phase, WINDOW_AWAITS_SAMPLES);
    cut(&s);
    pass(&s, policy_always_on.max_pending_ns);
    finish(&s, &first);
    finish(&s, &second);
    ck_assert_uint_eq(waited_ns(&first, WAIT_DISK, ""), 2 * step_ns);
    ck_assert_uint_eq(waited_ns(&second, WAIT_DISK, ""), step_ns);
    ck_assert_uint_eq(waited_ns(&second, WAIT_DISK, "/next"), step_ns);
}

START_TEST(a_stack_that_was_cut_for_lack_of_room_is_asked_for_again)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    start(&s);
    s.pipeline.aggregator.pending.max_bytes = 0;
    look_after(&s, NS_PER_S, (TaskSample[]){blocked_with_copy(&s, PID), blocked(PID + 1, "")}, 2);
    look_at_unmoved(&s, 3);
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.count, 1);
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.items[0], PID);
}

START_TEST(a_stack_whose_rules_came_too_late_is_asked_for_again)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    start(&s);
    look(&s, blocked_with_copy(&s, PID));
    aggregator_retry(&s.pipeline.aggregator, s.time.now_ns + policy_always_on.max_pending_ns, true);
    look_at_unmoved(&s, 1);
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.count, 1);
}

START_TEST(a_thread_waits_one_second_in_each_however_the_passes_fall)
{
    enum { PASSES = 12 };
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    Random random = random_seeded();
    s.options.waiting_frequency_hz = random_below(&random, 2) ? 1 : 99;
    uint64_t period_ns = NS_PER_S / s.options.waiting_frequency_hz;
    look_after(&s, 2 * NS_PER_S, NULL, 0);
    look_after(&s, 0, (TaskSample[]){blocked(PID, "")}, 1);

    uint64_t start_ns = s.time.now_ns, slot_ns = start_ns;
    for (int i = 0; i < PASSES; i++) {
        uint64_t weight_ns =
            NS_PER_S + random_below(&random, 2) * random_below(&random, 4 * NS_PER_S);
        pass(&s, slot_ns + random_below(&random, weight_ns) - s.time.now_ns);
        waiters_add_pass(&s.pipeline.passes.waiters, s.pipeline.windows.open,
                         &(TaskPass){s.time.now_ns, weight_ns, .is_slowed = true});
        slot_ns += weight_ns;
    }
    end_window(&s, &profile);

    uint64_t seconds[5 * PASSES + 3] = {0};
    VEC_FOREACH (bucket, &profile.buckets)
        seconds[bucket->second] += bucket->count.weight;
    for (size_t i = 0; i < ARRAY_LEN(seconds); i++)
        ck_assert_uint_lt(seconds[i], NS_PER_S + period_ns);
    ck_assert_uint_ge(profile.buckets.count, (s.time.now_ns - start_ns) / NS_PER_S - 1);
    ck_assert_double_eq_tol(waited_ns(&profile, WAIT_DISK, ""), slot_ns - start_ns, period_ns);
}

static bool holds_text(const Profile *profile, const char *text)
{
    for (StringId id = 0; id < strings_count(&profile->catalog.strings); id++)
        if (strstr(profile_text(profile, id), text))
            return true;
    return false;
}

START_TEST(an_excluded_program_leaves_neither_waits_nor_targets)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    OK(text_list_add(&s.options.exclude, "program:app"));
    look(&s, blocked(PID, "/secret"));
    for (int window = 0; window < 2; window++) {
        look_at_unmoved(&s, 2);
        end_window(&s, &profile);
        ck_assert_uint_eq(profile.entries.count + profile.losses.count, 0);
        ck_assert(!holds_text(&profile, "secret") && !holds_text(&profile, "app"));
    }
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_no_copy.count, 1);
    recording_options_deinit(&s.options);
}

START_TEST(a_sample_from_before_an_exec_is_not_given_to_the_new_program)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    pass(&s, NS_PER_S);
    TaskSample task = blocked(PID, "/of-the-old-one");
    task.sample.time_ns = s.time.now_ns;
    ck_assert(feed_exec(&s.sideband, now(&s), "other"));
    pass(&s, 0);
    waiters_add_pass(&s.pipeline.passes.waiters, s.pipeline.windows.open,
                     &(TaskPass){task.sample.time_ns, NS_PER_S, &task, 1, .thread_count = 1});
    end_window(&s, &profile);
    ck_assert_uint_eq(profile.entries.count, 0);
    ck_assert_uint_eq(total_of_waits(&profile)->lost, 1);
    ck_assert_uint_eq(s.pipeline.passes.waiters.want_copy.count, 1);
}

START_TEST(the_daemon_keeps_its_own_sleep_out_but_not_its_waits_for_the_disk)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    s.pipeline.passes.waiters.own_pid = PID;
    TaskSample tasks[] = {blocked(PID, "/spool"), blocked(PID + 1, "")};
    tasks[1].state = (WaitState){TASK_STATE_SLEEPING, SYSCALL_READ, FILE_TYPE_PIPE, 0};
    look_after(&s, NS_PER_S, tasks, 2);
    look_at_unmoved(&s, 1);
    end_window(&s, &profile);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 2);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/spool"), 2 * NS_PER_S);
}

START_TEST(passes_that_were_missed_are_lost_in_their_own_seconds)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look_after(&s, NS_PER_S, (TaskSample[]){blocked(PID, ""), blocked(PID + 1, "")}, 2);
    pass(&s, 10 * NS_PER_S);
    look_at_unmoved(&s, 2);
    end_window(&s, &profile);

    Loss total = {0};
    VEC_FOREACH (loss, &profile.losses) {
        ck_assert_uint_le(loss->weight, 2 * NS_PER_S);
        loss_add(&total, loss);
    }
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, ""), 6 * NS_PER_S);
    ck_assert_uint_eq(total.weight, 20 * NS_PER_S);
    ck_assert_uint_eq(total_of_waits(&profile)->lost, 20);
    ck_assert_uint_eq(s.pipeline.stats.events[0].lost, 0);
}

START_TEST(at_the_memory_cap_every_sample_is_still_counted_or_lost)
{
    enum { THREADS = 3000, PASSES = 20 };
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    s.options.memory_bytes = MIB;
    AUTO_FREE TaskSample *tasks = calloc(THREADS, sizeof(*tasks));
    for (int i = 0; i < THREADS; i++)
        tasks[i] = blocked(PID + i, "/srv/db");
    look_after(&s, NS_PER_S, tasks, THREADS);
    look_at_unmoved(&s, PASSES - 1);
    ck_assert_uint_lt(s.pipeline.passes.waiters.bytes, MIB / 2);
    end_window(&s, &profile);
    const CpuCount *total = total_of_waits(&profile);
    ck_assert_uint_gt(total->lost, 0);
    ck_assert_uint_eq(total->samples + total->lost, THREADS * PASSES);
}

START_TEST(a_window_that_opened_before_the_task_sampler_came_takes_waits)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    scenario_init(&s, -1);
    s.pipeline.scanner.pause_until_ns = UINT64_MAX;
    s.options.waiting_frequency_hz = 1;
    s.options.pid = PID; /* so that no real thread is sampled */
    OK(passes_start(&s.pipeline.passes, s.pipeline.openers));
    while (s.pipeline.passes.is_starting) {
        pool_tend(s.pipeline.openers);
        poll(&(struct pollfd){mailbox_fd(s.pipeline.mailbox), POLLIN, 0}, 1, 1);
        mailbox_dispatch(s.pipeline.mailbox);
    }
    task_sampler_free(TAKE(s.pipeline.passes.sampler));
    look(&s, blocked(PID, "/srv/db"));
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/srv/db"), NS_PER_S);
}

START_TEST(a_thread_that_ended_in_a_failed_pass_waits_no_more)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    look(&s, blocked(PID + 1, ""));
    pass(&s, NS_PER_S);
    waiters_add_pass(&s.pipeline.passes.waiters, s.pipeline.windows.open,
                     &(TaskPass){s.time.now_ns, NS_PER_S, .has_every_thread = true});
    look_at_unmoved(&s, 2);
    end_window(&s, &profile);
    ck_assert_uint_eq(total_of_waits(&profile)->samples, 1);
}

START_TEST(a_child_below_a_set_id_exec_is_not_recorded)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    s.options.pid = PID;
    s.pipeline.processes.detached.count = 1;
    TaskSample tasks[] = {blocked(PID, "/followed"), blocked(PID + 1, "/secret")};
    tasks[1].sample.pid = PID + 1;
    look_after(&s, NS_PER_S, tasks, 2);
    ck_assert_ptr_nonnull(processes_get(&s.pipeline.processes, PID + 1)); /* as a scan would */
    look_after(&s, NS_PER_S, tasks, 2);
    ck_assert_uint_eq(s.pipeline.passes.waiters.by_tid.entries.count, 1);
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_DISK, "/followed"), 2 * NS_PER_S);
    ck_assert(!holds_text(&profile, "secret"));
}

START_TEST(an_unmoved_wait_is_not_given_to_the_next_program)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    OK(text_list_add(&s.options.exclude, "program:app"));
    look(&s, blocked(PID, "/secret"));
    ck_assert(feed_exec(&s.sideband, now(&s), "other"));
    ck_assert(feed_map(&s.sideband, now(&s), CODE, MIB, 2, "/nowhere/other"));
    look_at_unmoved(&s, 2);
    end_window(&s, &profile);
    ck_assert_uint_eq(profile.entries.count + profile.losses.count, 0);
    ck_assert(!holds_text(&profile, "secret"));
    recording_options_deinit(&s.options);
}

START_TEST(a_delay_is_filtered_anew_after_a_rename)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    OK(text_list_add(&s.options.exclude, "program:hidden"));
    TaskSample running = {{.pid = PID, .tid = PID}, .on_cpu = true, .run_delay_ns = NS_PER_S};
    look(&s, running);
    ProcessImage *image = processes_find(&s.pipeline.processes, PID);
    image_rename_task(image, map_get(&image->tasks, PID), "hidden", s.time.now_ns);
    look(&s, running);
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_CPU, ""), NS_PER_S);
    recording_options_deinit(&s.options);
}

START_TEST(a_child_of_the_daemon_that_is_no_worker_has_its_sleep_counted)
{
    CLEANUP(scenario_deinit) Scenario s = {0};
    CLEANUP(profile_deinit) Profile profile = {0};
    start(&s);
    processes_find(&s.pipeline.processes, PID)->parent_pid = s.pipeline.passes.waiters.own_pid;
    TaskSample task = blocked(PID, "");
    task.state = (WaitState){TASK_STATE_SLEEPING, SYSCALL_READ, FILE_TYPE_PIPE, 0};
    look(&s, task);
    ck_assert(feed_exec(&s.sideband, now(&s), "perfsnap-export"));
    look(&s, task);
    end_window(&s, &profile);
    ck_assert_uint_eq(waited_ns(&profile, WAIT_PIPE, ""), NS_PER_S);
}

UNIT_TESTS(a_stack_whose_rules_came_too_late_is_asked_for_again,
           a_thread_waits_one_second_in_each_however_the_passes_fall,
           a_child_of_the_daemon_that_is_no_worker_has_its_sleep_counted,
           a_delay_is_filtered_anew_after_a_rename,
           an_unmoved_wait_is_not_given_to_the_next_program,
           a_child_below_a_set_id_exec_is_not_recorded,
           a_thread_that_ended_in_a_failed_pass_waits_no_more,
           a_window_that_opened_before_the_task_sampler_came_takes_waits,
           a_thread_that_has_not_moved_keeps_its_stack_across_windows_and_tables,
           a_wait_is_copied_again_for_a_new_plan_and_keeps_its_script_frames_in_place,
           a_wait_ends_when_its_thread_moves_runs_or_ends,
           a_thread_that_was_stuck_at_the_first_pass_counts_from_there,
           a_reading_of_cgroups_holds_until_a_pass_sees_the_thread_in_others,
           time_spent_runnable_is_the_run_delay_alone,
           a_delay_is_not_blamed_on_the_place_where_its_thread_sleeps,
           a_pending_wait_keeps_its_samples_in_their_own_windows,
           a_stack_that_was_cut_for_lack_of_room_is_asked_for_again,
           an_excluded_program_leaves_neither_waits_nor_targets,
           a_sample_from_before_an_exec_is_not_given_to_the_new_program,
           the_daemon_keeps_its_own_sleep_out_but_not_its_waits_for_the_disk,
           passes_that_were_missed_are_lost_in_their_own_seconds,
           at_the_memory_cap_every_sample_is_still_counted_or_lost)

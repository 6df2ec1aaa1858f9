/* Lineage from made records and readings. What /proc says is made too, but for the last tests. */
#include "daemon/processes/lineage-tracker.h"

#include <poll.h>
#include <sys/wait.h>

#include "daemon/processes/proc-scan.h"
#include "support/clock.h"
#include "support/unit.h"

enum { CRON = 10, CRON_FORK, SHELL, JOB };
enum { SOMEBODY = 64101 }; /* in no /etc/passwd */

typedef struct Scenario {
    SimulatedClock time;
    RecordingOptions options;
    Processes table;
    Mailbox *mailbox;
    LineageTracker tracker;
} Scenario;

/* Every process is SOMEBODY's, and those with odd pids are in the cgroup /odd. */
static int take_made_reading(ProcessReading *reading, size_t argument_bytes, bool with_cgroup)
{
    reading->uid = SOMEBODY;
    reading->parent_pid = CRON;
    if (argument_bytes > 0)
        buffer_append(&reading->arguments, "title", sizeof("title"));
    if (with_cgroup)
        reading->cgroup =
            cgroup_reading_parse(reading->pid % 2 ? (char[]){"0::/odd\n"} : (char[]){"0::/even\n"});
    return 0;
}

static void scenario_init(Scenario *s, const char *exclude)
{
    s->time = simulated_clock(0);
    s->table.files.max_bytes = MIB;
    s->options.command_lines = true;
    if (exclude)
        OK(text_list_add(&s->options.exclude, exclude));
    OK(mailbox_new(&s->mailbox));
    OK(lineage_tracker_init(&s->tracker, &s->options, &s->table, &s->time.clock, s->mailbox));
    s->tracker.take_reading = take_made_reading;
}

static void scenario_deinit(Scenario *s)
{
    lineage_tracker_deinit(&s->tracker);
    mailbox_free(s->mailbox);
    processes_deinit(&s->table);
    ck_assert_uint_eq(s->table.bytes, 0);
    recording_options_deinit(&s->options);
}

#define SCENARIO(name, exclude)                                                                    \
    CLEANUP(scenario_deinit) Scenario name = {0};                                                  \
    scenario_init(&(name), exclude)

static uint64_t pass(Scenario *s, uint64_t ns)
{
    s->time.now_ns += ns;
    return s->table.files.now_ns = s->time.now_ns;
}

static void apply(Scenario *s, SidebandRecord record)
{
    record.time_ns = pass(s, NS_PER_MS);
    record.tid = record.tid ?: record.pid;
    record.parent_tid = record.parent_tid ?: record.parent_pid;
    lineage_tracker_catch_up(&s->tracker, record.time_ns);
    processes_apply(&s->table, &record);
}

static void fork_of(Scenario *s, pid_t parent_pid, pid_t pid)
{
    apply(s, (SidebandRecord){SIDEBAND_FORK, .pid = pid, .parent_pid = parent_pid});
}

static void exec(Scenario *s, pid_t pid, const char *path)
{
    apply(s, (SidebandRecord){SIDEBAND_EXEC, .pid = pid, .name = strrchr(path, '/') + 1});
    apply(s, (SidebandRecord){SIDEBAND_MMAP, .pid = pid, .name = path, .start = 0x1000,
                              .end = 0x2000, .file = {8, 1, hash_bytes(path, strlen(path)), 1}});
}

static void end(Scenario *s, pid_t pid)
{
    apply(s, (SidebandRecord){SIDEBAND_EXIT, .pid = pid});
}

/* The hook's reading of this instant, or of `time_ns`. Its one argument is the name. */
static void hook(Scenario *s, ProcessReading reading)
{
    reading.time_ns = reading.time_ns ?: pass(s, NS_PER_MS);
    if (reading.kind == READING_AT_EXEC)
        buffer_append(&reading.arguments, reading.name, strlen(reading.name) + 1);
    lineage_tracker_add(&s->tracker, &reading);
}

static void settle(Scenario *s)
{
    lineage_tracker_apply(&s->tracker, s->time.now_ns);
    lineage_tracker_submit(&s->tracker, false);
    while (lineage_tracker_is_busy(&s->tracker)) {
        poll(&(struct pollfd){mailbox_fd(s->mailbox), POLLIN, 0}, 1, 10);
        mailbox_dispatch(s->mailbox);
        lineage_tracker_apply(&s->tracker, s->time.now_ns);
    }
}

static ImageLineage *lineage_of(Scenario *s, pid_t pid)
{
    return processes_find(&s->table, pid)->lineage;
}

static void sample(Scenario *s, pid_t pid)
{
    lineage_tracker_watch(&s->tracker, processes_find(&s->table, pid));
}

static void assert_parents(Scenario *s, pid_t pid, pid_t parent_pid, const char *parent,
                           const char *ancestor)
{
    ShownLineage shown = lineage_tracker_show(&s->tracker, lineage_of(s, pid));
    ck_assert_int_eq(shown.parent_pid, parent_pid);
    ck_assert_str_eq(shown.parent, parent);
    ck_assert_str_eq(shown.ancestor, ancestor);
}

static void start_cron_job(Scenario *s)
{
    exec(s, CRON, "/sbin/cron");
    fork_of(s, CRON, CRON_FORK);
    fork_of(s, CRON_FORK, SHELL);
    exec(s, SHELL, "/bin/sh");
    fork_of(s, SHELL, JOB);
    exec(s, JOB, "/bin/job");
}

START_TEST(parents_are_known_after_they_have_ended_or_run_another_program)
{
    SCENARIO(s, NULL);
    start_cron_job(&s);
    assert_parents(&s, CRON_FORK, CRON, "cron", "");
    assert_parents(&s, SHELL, CRON_FORK, "cron", "");
    exec(&s, SHELL, "/bin/mail");
    end(&s, CRON_FORK);
    end(&s, SHELL);
    pass(&s, 60 * NS_PER_S);
    processes_sweep(&s.table);
    ck_assert_ptr_null(processes_find(&s.table, SHELL));
    assert_parents(&s, JOB, SHELL, "sh", "cron");
}

START_TEST(any_number_of_shells_is_passed_over_but_no_script)
{
    SCENARIO(s, NULL);
    exec(&s, 100, "/sbin/sshd");
    for (pid_t pid = 101; pid <= 1100; pid++) {
        fork_of(&s, pid - 1, pid);
        exec(&s, pid, pid % 2 ? "/bin/bash" : "/bin/dash");
    }
    assert_parents(&s, 1100, 1099, "bash", "sshd");
    exec(&s, 1100, "/opt/backup.sh");
    fork_of(&s, 1100, 1101);
    assert_parents(&s, 1101, 1100, "backup.sh", "");
}

static void scan_process(ProcScan *scan, pid_t pid, pid_t parent_pid, const char *name)
{
    ScannedProcess seen = {.pid = pid,
                           .parent_pid = parent_pid,
                           .live_tid = pid,
                           .read_ns = scan->start_ns,
                           .exe = strdup(name)};
    ScannedTask task = {.tid = pid};
    memcpy(seen.name, name, strlen(name));
    memcpy(task.name, name, strlen(name));
    OK(VEC_PUSH(&seen.tasks, task));
    OK(VEC_PUSH(&scan->processes, seen));
}

START_TEST(a_scan_finds_the_parents_of_old_processes_and_of_those_that_began_before_it)
{
    SCENARIO(s, NULL);
    s.table.stale_ns = pass(&s, 1);
    fork_of(&s, SHELL, JOB);
    exec(&s, JOB, "/bin/job");
    assert_parents(&s, JOB, 0, "", "");

    CLEANUP(proc_scan_deinit) ProcScan scan = {.start_ns = pass(&s, 1)};
    scan_process(&scan, CRON, 0, "cron");
    scan_process(&scan, SHELL, CRON, "sh");
    proc_scan_apply(&scan, &s.table);
    assert_parents(&s, CRON, 0, "", "");
    assert_parents(&s, SHELL, CRON, "cron", "");
    assert_parents(&s, JOB, SHELL, "sh", "cron");
}

START_TEST(a_parent_is_not_guessed_where_records_were_lost)
{
    SCENARIO(s, NULL);
    exec(&s, CRON, "/sbin/cron");
    s.table.stale_ns = pass(&s, 1);
    fork_of(&s, CRON, JOB);
    exec(&s, JOB, "/bin/job");
    exec(&s, CRON, "/bin/later");
    sample(&s, JOB);
    settle(&s);
    assert_parents(&s, JOB, 0, "", "");

    exec(&s, SHELL, "/bin/sh"); /* with no record of its fork, but /proc knows */
    sample(&s, SHELL);
    settle(&s);
    assert_parents(&s, SHELL, CRON, "later", "");
}

static void follow_user(bool is_set_id)
{
    SCENARIO(s, NULL);
    exec(&s, CRON, "/sbin/cron");
    hook(&s, (ProcessReading){READING_AT_EXEC, .pid = CRON, .uid = 0, .name = "cron"});
    fork_of(&s, CRON, JOB);
    ImageLineage *forked = lineage_ref(lineage_of(&s, JOB));
    ck_assert_uint_eq(forked->uid_plus_one, 0);
    ck_assert_str_eq(forked->arguments, "cron");

    exec(&s, JOB, "/bin/job");
    ck_assert_ptr_null(lineage_of(&s, JOB)->arguments);
    hook(&s, (ProcessReading){READING_AT_EXEC, .pid = JOB, .uid = 33, .name = "job",
                              .is_set_id = is_set_id});
    settle(&s);
    ck_assert_uint_eq(forked->uid_plus_one, is_set_id ? 0 : 34);
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, 34);
    lineage_unref(forked);

    hook(&s, (ProcessReading){READING_AT_EXIT, .pid = JOB, .uid = 44, .name = "job"});
    end(&s, JOB);
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, 45);
    ck_assert_str_eq(lineage_of(&s, JOB)->arguments, "job");
}

START_TEST(a_user_is_not_inherited_and_comes_from_the_exec_or_the_exit)
{
    follow_user(false);
    follow_user(true);
}

START_TEST(a_reading_of_the_hook_goes_to_the_image_of_its_time)
{
    SCENARIO(s, NULL);
    uint64_t start_ns = s.time.now_ns;
    for (uid_t uid = 2; uid > 0; uid--)
        hook(&s, (ProcessReading){READING_AT_EXEC, start_ns + (2 * NS_PER_MS + 1) * uid, JOB, uid,
                                  .name = "env"});
    for (uid_t uid = 1; uid <= 2; uid++) {
        exec(&s, JOB, "/bin/env");
        ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, 0);
        pass(&s, 1);
        settle(&s);
        ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, uid + 1);
    }

    hook(&s, (ProcessReading){READING_AT_EXEC, .pid = JOB, .uid = 9, .name = "unrecorded"});
    settle(&s);
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, 3);
}

START_TEST(a_reading_of_proc_is_dropped_after_an_exec_and_repeated_as_a_process_ages)
{
    SCENARIO(s, NULL);
    exec(&s, JOB, "/bin/first");
    sample(&s, JOB);
    exec(&s, JOB, "/bin/job");
    settle(&s);
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, 0);

    unsigned readings = 0;
    for (int second = 0; second < 3600; second++, pass(&s, NS_PER_S)) {
        sample(&s, JOB);
        readings += s.tracker.requests;
        settle(&s);
    }
    ck_assert_uint_eq(readings, 10); /* at 0, 1, 6, 31 and 156 s, and then every 10 minutes */
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, SOMEBODY + 1);
    ck_assert_str_eq(lineage_of(&s, JOB)->arguments, "title");
}

static const char *name_of(Scenario *s, uid_t uid, bool has_our_root)
{
    exec(s, JOB, "/bin/job");
    hook(s, (ProcessReading){READING_AT_EXEC, .pid = JOB, .uid = uid, .has_our_root = has_our_root,
                             .name = "job"});
    settle(s);
    return lineage_tracker_show(&s->tracker, lineage_of(s, JOB)).user;
}

START_TEST(a_user_in_a_container_gets_no_name_of_ours)
{
    SCENARIO(s, NULL);
    ck_assert_str_eq(name_of(&s, 65534, true), "nobody");
    ck_assert_str_eq(name_of(&s, 65534, false), "");
    ck_assert_str_eq(name_of(&s, 0, false), "root");
    ck_assert_str_eq(name_of(&s, SOMEBODY, true), "");
}

START_TEST(an_excluded_program_is_no_parent_or_ancestor_by_name)
{
    SCENARIO(s, "program:/sbin/cron");
    start_cron_job(&s);
    assert_parents(&s, SHELL, 0, "[excluded]", "");
    assert_parents(&s, JOB, SHELL, "sh", "[excluded]");
}

START_TEST(an_excluded_programs_arguments_are_not_kept_even_for_a_fork_of_another_name)
{
    SCENARIO(s, "program:secret");
    exec(&s, CRON, "/bin/python");
    apply(&s, (SidebandRecord){SIDEBAND_COMM, .pid = CRON, .name = "secret"});
    hook(&s, (ProcessReading){READING_AT_EXEC, .pid = CRON, .name = "secret"});
    apply(&s, (SidebandRecord){SIDEBAND_FORK, .pid = CRON, .tid = 99, .parent_pid = CRON});
    apply(&s, (SidebandRecord){SIDEBAND_COMM, .pid = CRON, .tid = 99, .name = "worker"});
    apply(&s, (SidebandRecord){SIDEBAND_FORK, .pid = JOB, .parent_pid = CRON, .parent_tid = 99});
    sample(&s, JOB);
    settle(&s);
    ck_assert_uint_eq(lineage_of(&s, JOB)->uid_plus_one, SOMEBODY + 1);
    ck_assert_ptr_null(lineage_of(&s, CRON)->arguments);
    ck_assert_ptr_null(lineage_of(&s, JOB)->arguments);
}

START_TEST(a_filter_by_cgroup_hides_a_parent_until_its_own_cgroup_is_read)
{
    SCENARIO(s, "cgroup:/odd");
    start_cron_job(&s);
    end(&s, SHELL);
    end(&s, CRON_FORK);
    assert_parents(&s, JOB, 0, "[excluded]", "[excluded]");
    uint64_t revision = lineage_tracker_revision(&s.tracker, lineage_of(&s, SHELL));
    sample(&s, JOB);
    settle(&s);
    assert_parents(&s, JOB, 0, "[excluded]", "cron");
    ck_assert_uint_ne(lineage_tracker_revision(&s.tracker, lineage_of(&s, SHELL)), revision);

    fork_of(&s, JOB, 20);
    sample(&s, 20);
    settle(&s);
    assert_parents(&s, 20, 0, "[excluded]", "");
}

START_TEST(proc_gives_a_process_as_it_is_and_nothing_of_one_that_has_ended)
{
    CLEANUP(process_reading_deinit) ProcessReading ours = {.pid = getpid()};
    OK(process_reading_take(&ours, 4, false));
    ck_assert_uint_eq(ours.uid, geteuid());
    ck_assert_int_eq(ours.parent_pid, getppid());
    ck_assert(ours.has_our_root);
    ck_assert_uint_eq(ours.arguments.size, 4);
    ck_assert_mem_eq(ours.arguments.data, program_invocation_name, 4);

    CLEANUP(process_reading_deinit) ProcessReading zombie = {.pid = fork()};
    if (zombie.pid == 0)
        _exit(0);
    OK(waitid(P_PID, (id_t)zombie.pid, &(siginfo_t){0}, WEXITED | WNOWAIT));
    ck_assert_int_eq(process_reading_take(&zombie, 4, false), -ENOENT);
}

UNIT_TESTS(parents_are_known_after_they_have_ended_or_run_another_program,
           any_number_of_shells_is_passed_over_but_no_script,
           a_scan_finds_the_parents_of_old_processes_and_of_those_that_began_before_it,
           a_parent_is_not_guessed_where_records_were_lost,
           a_user_is_not_inherited_and_comes_from_the_exec_or_the_exit,
           a_reading_of_the_hook_goes_to_the_image_of_its_time,
           a_reading_of_proc_is_dropped_after_an_exec_and_repeated_as_a_process_ages,
           a_user_in_a_container_gets_no_name_of_ours,
           an_excluded_program_is_no_parent_or_ancestor_by_name,
           an_excluded_programs_arguments_are_not_kept_even_for_a_fork_of_another_name,
           a_filter_by_cgroup_hides_a_parent_until_its_own_cgroup_is_read,
           proc_gives_a_process_as_it_is_and_nothing_of_one_that_has_ended)

/* A machine with cgroup v1 and v2 in simulated time, whose /proc is a table that the test fills. */
#include "daemon/processes/cgroup-tracker.h"

#include <poll.h>
#include <stdio.h>

#include "support/clock.h"
#include "support/unit.h"

#define ROUND_NS (250 * NS_PER_MS)
enum { SHELL = 10, JOB, THREAD, TID_LIMIT };
enum { ID_ROOT = 1, ID_UNIT, ID_UNSEEN };

static const char *v1_paths[TID_LIMIT]; /* NULL for a thread that has gone */
static unsigned reads[TID_LIMIT];
static unsigned exit_checks;
static pid_t exiting_tid;

static bool is_exiting(UNUSED pid_t pid, pid_t tid)
{
    exit_checks++;
    return tid == exiting_tid;
}

static int take_reading(CgroupReading **out, UNUSED pid_t pid, pid_t tid)
{
    reads[tid]++;
    if (!v1_paths[tid])
        return -ESRCH;
    char text[128];
    snprintf(text, sizeof(text), "1:cpu:%s\n0::/\n", v1_paths[tid]);
    *out = TRY_ALLOC(cgroup_reading_parse(text));
    return 0;
}

typedef struct Host {
    SimulatedClock time;
    Mailbox *mailbox;
    Processes processes;
    Cgroups cgroups;
    ProcScanner scanner;
    CgroupTracker tracker;
} Host;

/* Ends the round, lets its job run, and starts the next. */
static void pass(Host *host, uint64_t ns)
{
    cgroup_tracker_submit(&host->tracker, false);
    if (host->tracker.running) {
        poll(&(struct pollfd){mailbox_fd(host->mailbox), POLLIN, 0}, 1, -1);
        mailbox_dispatch(host->mailbox);
    }
    host->time.now_ns += ns;
    host->processes.files.now_ns = host->time.now_ns;
    cgroup_tracker_apply(&host->tracker);
}

static void apply(Host *host, SidebandRecord record)
{
    record.time_ns = host->time.now_ns;
    record.name = "program";
    processes_apply(&host->processes, &record);
}

static void start(Host *host, pid_t pid, pid_t tid)
{
    apply(host, (SidebandRecord){.kind = SIDEBAND_FORK,
                                 .pid = pid,
                                 .tid = tid,
                                 .parent_pid = SHELL,
                                 .parent_tid = SHELL});
}

/* A shell has long been running in the v1 cgroup /shell. */
static void host_init(Host *host)
{
    memset(reads, 0, sizeof(reads));
    memset(v1_paths, 0, sizeof(v1_paths));
    exit_checks = 0;
    exiting_tid = 0;
    host->time = simulated_clock(1000 * NS_PER_S);
    host->cgroups = (Cgroups){.walked_ns = 1, .has_v1 = true, .ids_are_valid = true};
    OK(cgroups_add(&host->cgroups, ID_ROOT, "/"));
    OK(cgroups_add(&host->cgroups, ID_UNIT, "/a.service"));
    host->scanner = (ProcScanner){.processes = &host->processes, .cgroups = &host->cgroups};
    OK(mailbox_new(&host->mailbox));
    OK(pool_new(&host->scanner.pool, "open", 1, host->mailbox));
    host->tracker = (CgroupTracker){.scanner = &host->scanner,
                                    .clock = &host->time.clock,
                                    .take_reading = take_reading,
                                    .is_exiting = is_exiting};
    apply(host, (SidebandRecord){.kind = SIDEBAND_EXEC, .pid = SHELL, .tid = SHELL});
    v1_paths[SHELL] = "/shell";
    pass(host, 60 * NS_PER_S);
}

static void host_deinit(Host *host)
{
    pool_free(host->scanner.pool, 60 * NS_PER_S);
    mailbox_free(host->mailbox);
    cgroup_tracker_deinit(&host->tracker);
    cgroups_deinit(&host->cgroups);
    processes_deinit(&host->processes);
}

static Sample sample_of(const Host *host, pid_t pid, pid_t tid, uint64_t id)
{
    return (Sample){.time_ns = host->time.now_ns, .pid = pid, .tid = tid, .cgroup_id = id};
}

/* The sample's path, with a "?" after one that is not certain, or "waits". */
static const char *find(Host *host, Sample sample)
{
    static char text[128];
    ProcessImage *image = processes_get(&host->processes, sample.pid);
    Task *task = processes_get_task(&host->processes, image, sample.tid);
    SampleCgroup cgroup;
    if (!cgroup_tracker_find(&host->tracker, image, task, &sample, &cgroup))
        return "waits";
    snprintf(text, sizeof(text), "%s%s", cgroup.path, cgroup.is_certain ? "" : "?");
    return text;
}

/* The same for a sample of this instant in the v2 root, which must wait one round. */
static const char *find_after_wait(Host *host, pid_t pid, pid_t tid)
{
    Sample sample = sample_of(host, pid, tid, ID_ROOT);
    ck_assert_str_eq(find(host, sample), "waits");
    pass(host, ROUND_NS);
    return find(host, sample);
}

START_TEST(the_path_of_systemd_wins_over_that_of_cpu_unless_it_is_the_root)
{
    static const char *const cases[][3] = {
        {"2:name=systemd:/unit\n1:cpu,cpuacct:/cpu\n0::/v2\n", "/v2", "/unit"},
        {"2:cpuacct,cpu:/a:b\n1:name=systemd:/\n0::/\n", "/", "/a:b"},
        {"3:cpuset:/set\n2:cpuacct:/acct\n1:name=other:/other\n", "/", "/"},
        {"\n:\nnonsense", "/", "/"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO_FREE char *text = strdup(cases[i][0]);
        AUTO_FREE CgroupReading *reading = cgroup_reading_parse(text);
        ck_assert_str_eq(reading->v2, cases[i][1]);
        ck_assert_str_eq(reading->v1, cases[i][2]);
    }
}

START_TEST(the_v2_path_wins_unless_it_is_the_root_and_needs_no_reading)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    ck_assert_str_eq(find(&host, sample_of(&host, SHELL, SHELL, ID_UNIT)), "/a.service");
    pass(&host, ROUND_NS);
    ck_assert_uint_eq(reads[SHELL], 0);
    ck_assert_str_eq(find_after_wait(&host, SHELL, SHELL), "/shell");
    host.cgroups.has_v1 = false;
    ck_assert_str_eq(find(&host, sample_of(&host, SHELL, SHELL, ID_ROOT)), "/");
    host.cgroups.ids_are_valid = false;
    ck_assert_str_eq(find(&host, sample_of(&host, SHELL, SHELL, ID_UNIT)), "/shell");
}

START_TEST(a_running_thread_is_read_once_a_second_and_its_move_is_noticed_within_2_s)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    ck_assert_str_eq(find_after_wait(&host, SHELL, SHELL), "/shell");
    Sample before = sample_of(&host, SHELL, SHELL, ID_ROOT);
    v1_paths[SHELL] = "/moved";
    while (host.time.now_ns < before.time_ns + 10 * NS_PER_S) {
        const char *path = find(&host, sample_of(&host, SHELL, SHELL, ID_ROOT));
        ck_assert(text_equal(path, "/moved") ||
                  (text_equal(path, "/shell") && host.time.now_ns < before.time_ns + 2 * NS_PER_S));
        pass(&host, ROUND_NS);
    }
    ck_assert_uint_le(reads[SHELL], 11);
    ck_assert_str_eq(find(&host, before), "/shell?"); /* as if it had waited for an unwind rule */
}

START_TEST(a_thread_that_cannot_be_read_holds_up_one_round_and_is_tried_once_a_second)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    start(&host, JOB, JOB);
    ck_assert_str_eq(find_after_wait(&host, JOB, JOB), "/shell?");
    for (uint64_t end_ns = host.time.now_ns + 10 * NS_PER_S; host.time.now_ns < end_ns;) {
        ck_assert_str_ne(find(&host, sample_of(&host, JOB, JOB, ID_ROOT)), "waits");
        pass(&host, ROUND_NS);
    }
    ck_assert(reads[JOB] > 1 && reads[JOB] <= 11);
}

START_TEST(a_thread_that_moved_in_its_sleep_is_read_again_and_apart_from_the_others)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    start(&host, SHELL, THREAD);
    v1_paths[THREAD] = "/shell";
    ck_assert_str_eq(find_after_wait(&host, SHELL, THREAD), "/shell");
    v1_paths[THREAD] = "/thread";
    pass(&host, 60 * NS_PER_S);
    ck_assert_uint_eq(reads[THREAD], 1);
    ck_assert_str_eq(find_after_wait(&host, SHELL, THREAD), "/thread");
    ck_assert_str_eq(find_after_wait(&host, SHELL, SHELL), "/shell");
}

START_TEST(a_process_that_ends_unread_inherits_only_from_a_recent_fork_and_is_not_certain)
{
    for (int is_old = 0; is_old < 2; is_old++) {
        CLEANUP(host_deinit) Host host = {0};
        host_init(&host);
        start(&host, JOB, JOB);
        pass(&host, is_old ? 3 * NS_PER_S : ROUND_NS);
        apply(&host, (SidebandRecord){.kind = SIDEBAND_EXEC, .pid = JOB, .tid = JOB});
        ck_assert_str_eq(find_after_wait(&host, JOB, JOB), is_old ? "?" : "/shell?");
    }
}

START_TEST(a_reading_from_before_an_exec_does_not_vouch_for_the_new_program)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    start(&host, JOB, JOB);
    v1_paths[JOB] = "/shell";
    ck_assert_str_eq(find_after_wait(&host, JOB, JOB), "/shell");
    v1_paths[JOB] = "/private";
    apply(&host, (SidebandRecord){.kind = SIDEBAND_EXEC, .pid = JOB, .tid = JOB});
    ck_assert_str_eq(find_after_wait(&host, JOB, JOB), "/private");
}

START_TEST(a_reading_of_the_v1_root_is_checked_once_a_thread_was_seen_elsewhere)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    v1_paths[SHELL] = v1_paths[JOB] = "/";
    ck_assert_str_eq(find_after_wait(&host, SHELL, SHELL), "/");
    ck_assert_uint_eq(exit_checks, 0);

    v1_paths[SHELL] = "/shell";
    pass(&host, 60 * NS_PER_S);
    exiting_tid = JOB;
    for (int i = 0; i < 2; i++) { /* The first time, one job reads it and then the shell. */
        start(&host, JOB, JOB);
        ck_assert_str_eq(find_after_wait(&host, JOB, JOB), "/shell?");
    }
    exiting_tid = 0;
    start(&host, JOB, JOB);
    ck_assert_str_eq(find_after_wait(&host, JOB, JOB), "/");
}

START_TEST(a_cgroup_outside_our_namespace_is_not_certain)
{
    CLEANUP(host_deinit) Host host = {0};
    host_init(&host);
    v1_paths[SHELL] = "/../other";
    ck_assert_str_eq(find_after_wait(&host, SHELL, SHELL), "/../other?");

    Sample sample = sample_of(&host, SHELL, SHELL, ID_UNSEEN);
    ck_assert_str_eq(find(&host, sample), "waits");
    ck_assert(host.scanner.wants_cgroups);
    host.cgroups.walked_ns = host.time.now_ns;
    ck_assert_str_eq(find(&host, sample), "?");
}

START_TEST(a_cgroup_that_has_gone_keeps_its_path_for_the_samples_that_wait)
{
    CLEANUP(cgroups_deinit) Cgroups cgroups = {0};
    OK(cgroups_add(&cgroups, ID_UNIT, "/a.service"));
    cgroups_update(&cgroups, &(Cgroups){.walked_ns = 100 * NS_PER_S});
    cgroups_update(&cgroups, &(Cgroups){.walked_ns = 110 * NS_PER_S});
    ck_assert_pstr_eq(cgroups_path(&cgroups, ID_UNIT), "/a.service");
    cgroups_update(&cgroups, &(Cgroups){.walked_ns = 120 * NS_PER_S});
    ck_assert_ptr_null(cgroups_path(&cgroups, ID_UNIT));
}

UNIT_TESTS(a_thread_that_cannot_be_read_holds_up_one_round_and_is_tried_once_a_second,
           the_path_of_systemd_wins_over_that_of_cpu_unless_it_is_the_root,
           the_v2_path_wins_unless_it_is_the_root_and_needs_no_reading,
           a_running_thread_is_read_once_a_second_and_its_move_is_noticed_within_2_s,
           a_thread_that_moved_in_its_sleep_is_read_again_and_apart_from_the_others,
           a_process_that_ends_unread_inherits_only_from_a_recent_fork_and_is_not_certain,
           a_reading_from_before_an_exec_does_not_vouch_for_the_new_program,
           a_reading_of_the_v1_root_is_checked_once_a_thread_was_seen_elsewhere,
           a_cgroup_outside_our_namespace_is_not_certain,
           a_cgroup_that_has_gone_keeps_its_path_for_the_samples_that_wait)

/*
 * A made runtime, walked on this machine's kernel. Its innermost frame lies on the native stack and
 * counts up, so a sample's own copy of the stack shows which script frames it must have.
 */
#include "daemon/scripts/script-sampler.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/log.h"
#include "common/unwind/architecture.h"
#include "daemon/rings/merge.h"
#include "daemon/waiting/task-sampler.h"
#include "support/unit.h"

enum { DEEP = SCRIPT_STACK_MAX_FRAMES + 1 };

typedef struct Frame {
    const struct Frame *previous;
    const uint64_t *function;
    volatile uint64_t position;
} Frame;

static uint64_t function;
static Frame callers[DEEP];

/* It is at once the pointer to an interpreter, that interpreter, its thread state and a pthread. */
static volatile struct Runtime {
    const volatile void *self, *next;
    const Frame *frame;
    pid_t tid;
} runtime = {.self = &runtime};

typedef struct Rig {
    Frame frame;
    size_t depth;
    RecordingOptions options;
    Processes processes;
    Mailbox *mailbox;
    ScriptSampler sampler;
    Ring *ring;
    pid_t child;
    bool has_just_lost; /* the sample after a PERF_RECORD_LOST is not paired */
} Rig;

/* BPF cannot fault a page in, and on older arm64 a fork's first access to any page faults. */
static void write_frames(Rig *rig)
{
    for (size_t i = 1; i < rig->depth; i++)
        callers[i] = (Frame){i + 1 < rig->depth ? &callers[i + 1] : NULL, &function, i};
    rig->frame = (Frame){&callers[1], &function, 0};
    runtime.frame = &rig->frame;
    function = 1;
}

static void rig_init(Rig *rig, size_t depth)
{
    rig->depth = depth;
    write_frames(rig);
    log_configure(LOG_DEBUG, log_to_stderr); /* for the verifier's complaints */
    recording_options_init(&rig->options);
    rig->options.stack_copy_bytes = 4 * KIB;
    rig->sampler = (ScriptSampler){
        .options = &rig->options, .processes = &rig->processes, .stub = WALK_STUB_CLOSED};
    rig->options.runtimes = LANGUAGES_ALL;
    OK(mailbox_new(&rig->mailbox));
    OK(script_sampler_init(&rig->sampler, rig->mailbox));
}

static void rig_deinit(Rig *rig)
{
    if (rig->child > 0) {
        kill(rig->child, SIGKILL);
        waitpid(rig->child, NULL, 0);
    }
    ring_free(rig->ring);
    script_sampler_deinit(&rig->sampler);
    mailbox_free(rig->mailbox);
    processes_deinit(&rig->processes);
}

static void set_plan(Rig *rig, pid_t pid)
{
    PythonThreads threads = {.interpreters = (uintptr_t)&runtime,
                             .next_interpreter = offsetof(struct Runtime, next),
                             .next_state = offsetof(struct Runtime, next),
                             .frame = offsetof(struct Runtime, frame),
                             .tid = offsetof(struct Runtime, tid)};
    WalkPlan plan = {WALK_KIND_PYTHON, .python = {.threads = threads,
                                                  .frame_bytes = sizeof(Frame),
                                                  .previous = {0, UINT64_MAX},
                                                  .function = {1, UINT64_MAX},
                                                  .position = {2, UINT64_MAX},
                                                  .function_bytes = sizeof(function)}};
    OK(script_sampler_set_plan(&rig->sampler, processes_get(&rig->processes, pid), &plan));
}

static pid_t start_child(void)
{
    pid_t pid = OK(SYS(fork()));
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    runtime.tid = getpid();
    return pid;
}

/* On one CPU, as an inherited event has a ring for each. */
static void open_event(Rig *rig, int program_fd)
{
    int cpu = sched_getcpu();
    cpu_set_t cpus = {0};
    CPU_SET(cpu, &cpus);
    OK(SYS(sched_setaffinity(0, sizeof(cpus), &cpus)));
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = NS_PER_MS,
                                   .inherit = true};
    ring_configure_samples(&attr, &rig->options);
    int fd = OK(SYS((int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, 0)));
    OK(ring_new(&rig->ring, fd, &attr, 512 * KIB, (RingLabel){0, cpu, 0}));
    OK(SYS(ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd)));
    OK(SYS(ioctl(fd, PERF_EVENT_IOC_ID, &rig->ring->first_event_id)));
    rig->ring->last_event_id = rig->ring->first_event_id;
}

/* The child gets its event before the hook is loaded, and its plan from this process alone. */
static bool start_counting_child(Rig *rig)
{
    int program_fd = script_sampler_open_stub(&rig->sampler);
    if (program_fd < 0) {
        printf("BPF is left untested: %s\n", rig->sampler.problem.text);
        return false;
    }
    open_event(rig, program_fd);
    rig->child = start_child();
    write_frames(rig);
    while (rig->child == 0) {
        rig->frame.position++;
        getppid();
    }
    set_plan(rig, getpid());
    poll(&(struct pollfd){mailbox_fd(rig->mailbox), POLLIN, 0}, 1, -1);
    mailbox_dispatch(rig->mailbox);
    ck_assert_msg(rig->sampler.hook, "%s", rig->sampler.problem.text);
    return true;
}

typedef struct Tally {
    size_t without_frames, in_user, in_kernel;
} Tally;

static void check_frames(const Rig *rig, const Sample *sample)
{
    const Architecture *native = architecture_native();
    uint64_t top = sample->registers[native->sample.positions[native->abi->stack_pointer]];
    uint64_t offset = (uintptr_t)&rig->frame.position - top;
    const ScriptStack *script = sample->script;
    ck_assert_uint_eq(script->frame_count, MIN(rig->depth, SCRIPT_STACK_MAX_FRAMES));
    ck_assert_int_eq(script->is_cut, rig->depth > SCRIPT_STACK_MAX_FRAMES);
    ck_assert_uint_eq(script->frames[script->frame_count - 1].key.position,
                      script->frame_count - 1);
    if (offset < sample->stack_bytes) /* ASan may keep the frame off the stack */
        ck_assert_mem_eq(&script->frames[0].key.position, sample->stack + offset, sizeof(uint32_t));
}

/* Takes a round, and checks the child's samples from `since_ns` on. */
static void take_round(Rig *rig, uint64_t since_ns, Tally *tally)
{
    static RingMerge merge;
    uint64_t now_ns = monotonic_ns();
    ring_merge_init(&merge, &rig->ring, 1, now_ns);
    script_sampler_drain(&rig->sampler, now_ns);
    Ring *ring;
    for (const struct perf_event_header *record; (record = ring_merge_next(&merge, &ring));) {
        bool follows_loss = rig->has_just_lost;
        rig->has_just_lost = record->type == PERF_RECORD_LOST;
        Sample sample;
        if (record->type != PERF_RECORD_SAMPLE ||
            OK(record_decode_sample(record, &ring->layout, &sample)) || sample.pid != rig->child ||
            sample.time_ns < since_ns)
            continue;
        sample.script = walk_records_find(&rig->sampler.records, ring);
        if (sample.script)
            check_frames(rig, &sample);
        if (!follows_loss)
            *(!sample.script                         ? &tally->without_frames
              : sample.mode == PERF_RECORD_MISC_USER ? &tally->in_user
                                                     : &tally->in_kernel) += 1;
    }
}

static void check_samples_of_a_fork(void)
{
    CLEANUP(rig_deinit) Rig rig = {0};
    rig_init(&rig, 3);
    if (!start_counting_child(&rig))
        return;
    Tally tally = {0};
    for (uint64_t since_ns = monotonic_ns(); tally.in_user < 5 || tally.in_kernel < 5;) {
        usleep(5000);
        take_round(&rig, since_ns, &tally);
    }
    ck_assert_uint_eq(tally.without_frames, 0);
}

START_TEST(each_sample_of_a_fork_gets_its_own_frames_in_either_mode)
{
    check_samples_of_a_fork();
}

START_TEST(plans_are_found_in_a_pid_namespace)
{
    pid_t outer = start_child();
    int status = 0;
    if (outer > 0) {
        waitpid(outer, &status, 0);
        ck_assert_int_eq(status, 0);
        return;
    }
    if (unshare(CLONE_NEWPID) < 0)
        printf("a pid namespace is left untested: %m\n");
    else if (start_child() == 0)
        check_samples_of_a_fork();
    else
        wait(&status);
    fflush(stdout);
    _exit(status != 0);
}

START_TEST(when_either_ring_is_full_no_sample_gets_the_frames_of_another)
{
    CLEANUP(rig_deinit) Rig rig = {0};
    rig_init(&rig, DEEP);
    rig.options.frequency_hz = 1; /* for the smallest ring */
    if (!start_counting_child(&rig))
        return;
    Tally tally = {0};
    clockid_t child_clock;
    OK(-clock_getcpuclockid(rig.child, &child_clock));
    uint64_t since_ns = monotonic_ns();
    for (int full_rounds = 0; full_rounds < 2 || tally.without_frames == 0;) {
        uint64_t until_ns = clock_ns(child_clock) + 150 * NS_PER_MS;
        while (clock_ns(child_clock) < until_ns)
            usleep(10000);
        take_round(&rig, since_ns, &tally);
        full_rounds += rig.ring->was_full;
    }
    ck_assert(rig.sampler.has_lost_records);
    ck_assert_uint_gt(tally.in_user + tally.in_kernel, 0);
}

START_TEST(the_ring_wakes_its_reader_as_it_fills)
{
    CLEANUP(rig_deinit) Rig rig = {0};
    rig_init(&rig, DEEP);
    rig.options.frequency_hz = 1; /* for the smallest ring, of 512 KB */
    if (!start_counting_child(&rig))
        return;
    AUTO_CLOSE int epoll_fd = OK(SYS(epoll_create1(0)));
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    OK(SYS(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, walk_hook_fd(rig.sampler.hook), &event)));
    epoll_wait(epoll_fd, &event, 1, 0); /* any record that was there at first counts as ready */

    ck_assert_int_eq(epoll_wait(epoll_fd, &event, 1, -1), 1);
    script_sampler_drain(&rig.sampler, monotonic_ns());
    ck_assert_uint_gt(rig.sampler.records.bytes.size, 120 * KIB);
}

static bool has_plan(Rig *rig, pid_t pid)
{
    ProcessPlan plan;
    bool is_published = plan_table_get(rig->sampler.plans, pid, &plan);
    const ProcessImage *image = processes_find(&rig->processes, pid);
    ck_assert_int_eq(is_published, image->plan && image->ended_ns == 0);
    return is_published;
}

static void apply(Rig *rig, SidebandKind kind, pid_t pid, pid_t parent)
{
    SidebandRecord record = {kind, monotonic_ns(), pid, pid, parent, parent, .name = "app"};
    processes_apply(&rig->processes, &record);
    script_sampler_follow(&rig->sampler, &record);
}

START_TEST(a_plan_ends_with_its_image)
{
    enum { INIT = 1, PARENT, CHILD };
    CLEANUP(rig_deinit) Rig rig = {0};
    rig_init(&rig, 2);
    apply(&rig, SIDEBAND_EXEC, PARENT, 0);
    set_plan(&rig, PARENT);
    apply(&rig, SIDEBAND_FORK, CHILD, PARENT);
    set_plan(&rig, CHILD);
    ck_assert(has_plan(&rig, CHILD));
    apply(&rig, SIDEBAND_EXEC, CHILD, 0);
    ck_assert(!has_plan(&rig, CHILD));

    set_plan(&rig, CHILD);
    apply(&rig, SIDEBAND_FORK, CHILD, INIT);
    ck_assert(!has_plan(&rig, CHILD));

    apply(&rig, SIDEBAND_EXIT, PARENT, INIT);
    script_sampler_sweep(&rig.sampler);
    ck_assert(!has_plan(&rig, PARENT));
}

static void check_waiting_child(bool avoids_bpf)
{
    CLEANUP(rig_deinit) Rig rig = {0};
    rig_init(&rig, 3);
    rig.child = start_child();
    if (rig.child == 0) {
        rig.frame.position = 77;
        _exit(pause());
    }
    set_plan(&rig, rig.child);
    TaskSamplerPlan plan = {200, rig.child, KIB, false, avoids_bpf, .plans = rig.sampler.plans};
    TaskSampler *sampler;
    OK(task_sampler_new(&plan, &sampler, NULL));
    const TaskPass *pass;
    while (!(pass = task_sampler_next(sampler)) || pass->count == 0 ||
           pass->samples[0].state.syscall != SYSCALL_SIGNAL || !pass->samples[0].sample.script) {
        task_sampler_report_again(sampler, rig.child); /* a busy machine may leave it unwalked */
        usleep(1000);
    }

    const ScriptStack *script = pass->samples[0].sample.script;
    ck_assert(!script->is_cut);
    ck_assert_uint_eq(script->frame_count, 3);
    ck_assert_uint_eq(script->frames[0].key.position, 77);
    task_sampler_free(sampler);
}

START_TEST(a_waiting_thread_is_walked_with_and_without_bpf)
{
    check_waiting_child(false);
    check_waiting_child(true);
}

UNIT_TESTS(the_ring_wakes_its_reader_as_it_fills,
           each_sample_of_a_fork_gets_its_own_frames_in_either_mode,
           plans_are_found_in_a_pid_namespace,
           when_either_ring_is_full_no_sample_gets_the_frames_of_another,
           a_plan_ends_with_its_image, a_waiting_thread_is_walked_with_and_without_bpf)

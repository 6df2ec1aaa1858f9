/*
 * Blocks children in real calls, and samples them on this machine's kernel: from /proc, and with
 * BPF where this user may load it.
 */
#include "daemon/waiting/task-sampler.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/unwind/architecture.h"
#include "support/unit.h"

#define STACK_MARK UINT64_C(0x5ca1ab1e0ddba11)
#define IN_CHILD(call)                                                                             \
    ({                                                                                             \
        pid_t child_ = start_child();                                                              \
        if (child_ == 0) {                                                                         \
            UNUSED volatile uint64_t mark_ = STACK_MARK;                                           \
            _exit((int)(call));                                                                    \
        }                                                                                          \
        child_;                                                                                    \
    })

typedef struct Seen {
    TaskSampler *sampler;
    bool has_bpf;
    const TaskPass *pass;
} Seen;

static char byte;

static pid_t start_child(void)
{
    pid_t pid = OK(SYS(fork()));
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static void end_child(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static Seen watch(pid_t pid, bool avoids_bpf)
{
    TaskSamplerPlan plan = {200, pid, 8 * KIB, .wants_targets = true, .avoids_bpf = avoids_bpf};
    Seen seen = {0};
    OK(task_sampler_new(&plan, &seen.sampler, NULL));
    const char *problem = task_sampler_bpf_problem(seen.sampler);
    seen.has_bpf = !problem;
    /* That is how the verifier rejects a program. Other causes are the machine's. */
    ck_assert_msg(!problem || !strstr(problem, strerror(EACCES)), "%s", problem);
    if (problem && !avoids_bpf)
        printf("BPF is left untested: %s\n", problem);
    return seen;
}

static void unwatch(Seen *seen)
{
    task_sampler_free(seen->sampler);
}

/* Takes the next pass, and returns what it says of the thread, or NULL. */
static const TaskSample *look(Seen *seen, pid_t tid)
{
    while (!(seen->pass = task_sampler_next(seen->sampler)))
        usleep(1000);
    for (size_t i = 0; i < seen->pass->count; i++)
        if (seen->pass->samples[i].sample.tid == tid)
            return &seen->pass->samples[i];
    return NULL;
}

static bool has_mark(const Sample *sample)
{
    return sample->stack && memmem(sample->stack, sample->stack_bytes, &(uint64_t){STACK_MARK}, 8);
}

static const TaskSample *await_call(Seen *seen, pid_t tid, Syscall call)
{
    for (;;) {
        const TaskSample *task = look(seen, tid);
        if (task && !task->on_cpu && task->state.task == TASK_STATE_SLEEPING &&
            task->state.syscall == call)
            return task;
    }
}

static void expect(Seen *seen, pid_t child, Syscall call, FileType type, int flags, const char *on)
{
    const TaskSample *task = await_call(seen, child, call);
    ck_assert_int_eq(task->sample.pid, child);
    ck_assert_int_eq(task->state.file_type, type);
    ck_assert_int_eq(task->state.flags, flags);
    ck_assert_str_eq(task->on, on);
    end_child(child);
}

static void check_calls_and_files(bool avoids_bpf)
{
    CLEANUP(unwatch) Seen seen = watch(getpid(), avoids_bpf);
    int ends[2];
    OK(SYS(pipe(ends)));
    expect(&seen, IN_CHILD(read(ends[0], &byte, 1)), SYSCALL_READ, FILE_TYPE_PIPE, 0, "");
    expect(&seen, IN_CHILD(eventfd_read(eventfd(0, 0), &(eventfd_t){0})), SYSCALL_READ,
           FILE_TYPE_EVENT, 0, "");
    expect(&seen, IN_CHILD(sleep(999)), SYSCALL_SLEEP, FILE_TYPE_NONE, 0, "");
    expect(&seen, IN_CHILD(poll(NULL, 0, 999000)), SYSCALL_SLEEP, FILE_TYPE_NONE, WAIT_HAS_TIMEOUT,
           "");
    expect(&seen, IN_CHILD(pause()), SYSCALL_SIGNAL, FILE_TYPE_NONE, 0, "");

    /* It lies beyond a mount or two, and its name is not clean. */
    char folder[] = "/dev/shm/perfsnap-XXXXXX", path[PATH_MAX], shown[PATH_MAX];
    ck_assert(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/a\nfile", folder);
    snprintf(shown, sizeof(shown), "%s/a\\x0afile", folder);
    OK(SYS(flock(open(path, O_CREAT | O_RDWR, 0600), LOCK_EX)));
    expect(&seen, IN_CHILD(flock(open(path, O_RDWR), LOCK_EX)), SYSCALL_FILE_LOCK,
           FILE_TYPE_REGULAR, 0, shown);
    OK(SYS(unlink(path)));

    OK(SYS(mkfifo(path, 0600)));
    expect(&seen, IN_CHILD(open(path, O_RDONLY)), SYSCALL_PATH, FILE_TYPE_NONE, 0,
           seen.has_bpf ? shown : "");
    expect(&seen, IN_CHILD(chdir(folder) + open("a\nfile", O_RDONLY)), SYSCALL_PATH, FILE_TYPE_NONE,
           0, seen.has_bpf ? shown : "");
    OK(SYS(unlink(path)));
    OK(SYS(rmdir(folder)));
}

START_TEST(bpf_gives_the_call_and_its_file)
{
    check_calls_and_files(false);
}

START_TEST(proc_gives_the_call_and_its_file)
{
    check_calls_and_files(true);
}

typedef struct Connection {
    int listener, client, accepted;
} Connection;

static Connection connect_to_self(void *address, socklen_t size)
{
    int family = ((struct sockaddr *)address)->sa_family;
    Connection made = {socket(family, SOCK_STREAM, 0), socket(family, SOCK_STREAM, 0), -1};
    OK(SYS(bind(made.listener, address, size)));
    OK(SYS(listen(made.listener, 1)));
    OK(SYS(getsockname(made.listener, address, &size)));
    OK(SYS(connect(made.client, address, size)));
    made.accepted = OK(SYS(accept(made.listener, NULL, NULL)));
    return made;
}

static int select_one(int fd)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(fd, &set);
    return select(fd + 1, &set, NULL, NULL, NULL);
}

_Noreturn static int fill_and_poll(int fd)
{
    static char bytes[64 * KIB];
    for (;;) {
        while (send(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
            continue;
        poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
    }
}

static void check_sockets(Seen *seen, Connection made, const char *server, const char *client)
{
    struct pollfd both[] = {{made.client, POLLIN, 0}, {made.accepted, POLLIN, 0}};
    expect(seen, IN_CHILD(accept(made.listener, NULL, NULL)), SYSCALL_ACCEPT,
           FILE_TYPE_LISTENING_SOCKET, 0, server);
    expect(seen, IN_CHILD(recv(made.client, &byte, 1, 0)), SYSCALL_READ, FILE_TYPE_CLIENT_SOCKET, 0,
           server);
    expect(seen, IN_CHILD(read(made.accepted, &byte, 1)), SYSCALL_READ, FILE_TYPE_ACCEPTED_SOCKET,
           0, client);
    expect(seen, IN_CHILD(poll(both, 1, 999000)), SYSCALL_POLL, FILE_TYPE_CLIENT_SOCKET,
           WAIT_HAS_TIMEOUT, server);
    expect(seen, IN_CHILD(select_one(made.client)), SYSCALL_POLL, FILE_TYPE_CLIENT_SOCKET, 0,
           server);
    /* The table of the first poll is still on the kernel's stack. */
    expect(seen, IN_CHILD(poll(both, 1, 0) + poll(both, 2, -1)), SYSCALL_POLL, FILE_TYPE_NONE, 0,
           "");
    expect(seen, IN_CHILD(fill_and_poll(made.client)), SYSCALL_POLL, FILE_TYPE_CLIENT_SOCKET,
           WAIT_TO_WRITE, server);
}

START_TEST(a_socket_has_its_role_and_its_peer)
{
    CLEANUP(unwatch) Seen seen = watch(getpid(), false);
    if (!seen.has_bpf)
        return;
    char server[64], client[64];
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    Connection made = connect_to_self(&address, sizeof(address));
    snprintf(server, sizeof(server), "127.0.0.1:%d", ntohs(address.sin_port));
    OK(SYS(getsockname(made.client, (void *)&address, &(socklen_t){sizeof(address)})));
    snprintf(client, sizeof(client), "127.0.0.1:%d", ntohs(address.sin_port));
    check_sockets(&seen, made, server, client);

    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(server, sizeof(server), "@perfsnap-test-%d", getpid());
    strcpy(name.sun_path + 1, server + 1);
    check_sockets(&seen, connect_to_self(&name, sizeof(name)), server, server);
}

static void check_life_of_a_thread(bool avoids_bpf)
{
    pid_t child = IN_CHILD(pause()), stranger = IN_CHILD(pause());
    CLEANUP(unwatch) Seen seen = watch(child, avoids_bpf);
    const TaskSample *task = await_call(&seen, child, SYSCALL_SIGNAL);
    while (seen.has_bpf && !task->sample.stack)
        task = await_call(&seen, child, SYSCALL_SIGNAL);
    ck_assert_int_eq(has_mark(&task->sample), seen.has_bpf);
    ck_assert_int_eq(task->sample.chain_length > 2, seen.has_bpf);
    ck_assert_uint_eq(seen.pass->thread_count, 1);
    if (seen.has_bpf) {
        uint64_t address = task->sample.registers[architecture_native()->sample.program_counter];
        Dl_info place;
        ck_assert(dladdr((void *)address, &place) && strstr(place.dli_fname, "libc.so"));
    }

    while (look(&seen, child))
        continue;
    task_sampler_report_again(seen.sampler, child);
    await_call(&seen, child, SYSCALL_SIGNAL);
    kill(child, SIGSTOP);
    while (!(task = look(&seen, child)) || task->state.task != TASK_STATE_STOPPED)
        continue;
    end_child(child);
    while (!(task = look(&seen, child)) || !task->ended)
        continue;
    ck_assert_uint_eq(seen.pass->thread_count, 0);
    end_child(stranger);
}

START_TEST(bpf_reports_a_thread_when_it_moves_and_when_it_ends)
{
    check_life_of_a_thread(false);
}

START_TEST(proc_reports_a_thread_when_it_moves_and_when_it_ends)
{
    check_life_of_a_thread(true);
}

_Noreturn static int spin_on(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof(set), &set);
    for (;;)
        getppid();
}

START_TEST(the_delays_of_a_thread_add_up_to_the_kernels)
{
    CLEANUP(unwatch) Seen seen = watch(getpid(), false);
    look(&seen, 0);
    int cpu = sched_getcpu();
    pid_t child = IN_CHILD(spin_on(cpu)), rival = IN_CHILD(spin_on(cpu));
    uint64_t total_ns = 0;
    for (const TaskSample *task = NULL; !task || task->state.task != TASK_STATE_STOPPED;) {
        task = look(&seen, child);
        total_ns += task ? task->run_delay_ns : 0;
        if (total_ns > 50 * NS_PER_MS)
            kill(child, SIGSTOP);
    }
    char path[64], line[80];
    snprintf(path, sizeof(path), "/proc/%d/schedstat", child);
    OK(io_read_line(AT_FDCWD, path, line, sizeof(line)));
    double truth_ns = strtod(strchr(line, ' '), NULL);
    ck_assert_double_eq_tol(total_ns, truth_ns, truth_ns * 0.01);
    end_child(child);
    end_child(rival);
}

/* While its state says that it sleeps, the word on its stack is 1. */
_Noreturn static int sleep_and_scribble(void)
{
    UNUSED volatile uint64_t words[] = {STACK_MARK + 1, 0};
    for (;;) {
        words[1] = 1;
        usleep(100);
        words[1] = 2;
        for (uint64_t end_ns = monotonic_ns() + 200 * NS_PER_US; monotonic_ns() < end_ns;)
            continue;
    }
}

START_TEST(a_copy_is_dropped_if_the_thread_ran_meanwhile)
{
    pid_t child = IN_CHILD(sleep_and_scribble());
    CLEANUP(unwatch) Seen seen = watch(child, false);
    for (int i = 0; seen.has_bpf && i < 30; i++) {
        const Sample *sample = &await_call(&seen, child, SYSCALL_SLEEP)->sample;
        const uint64_t awake[] = {STACK_MARK + 1, 2};
        ck_assert(sample->registers);
        ck_assert(!sample->stack ||
                  !memmem(sample->stack, sample->stack_bytes, awake, sizeof(awake)));
    }
    end_child(child);
}

static int pause_in_clone(UNUSED void *argument)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

/*
 * Starts a process with pages above its stack that nobody supplies, as if their file system had
 * stalled. The stall ends when `fault_fd` is closed.
 */
static pid_t start_stalled(int fault_fd)
{
    const size_t half = 256 * KIB;
    char *memory = mmap(NULL, 2 * half, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(uint64_t)memory + half, half},
                                    .mode = UFFDIO_REGISTER_MODE_MISSING};
    OK(SYS(ioctl(fault_fd, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API})));
    OK(SYS(ioctl(fault_fd, UFFDIO_REGISTER, &range)));
    return OK(SYS(clone(pause_in_clone, memory + half, CLONE_VM | CLONE_FILES | SIGCHLD, NULL)));
}

START_TEST(a_copy_that_hangs_holds_up_no_other)
{
    int fault_fd = (int)syscall(SYS_userfaultfd, O_NONBLOCK);
    if (fault_fd < 0) {
        printf("a stall is left untested: userfaultfd: %m\n");
        return;
    }
    pid_t stalled = start_stalled(fault_fd);
    CLEANUP(unwatch) Seen seen = watch(getpid(), false);
    if (seen.has_bpf) {
        const TaskSample *task = await_call(&seen, stalled, SYSCALL_SIGNAL);
        ck_assert(task->sample.registers && task->sample.chain && !task->sample.stack);
        ck_assert_int_eq(poll(&(struct pollfd){fault_fd, POLLIN, 0}, 1, -1), 1);

        pid_t healthy = IN_CHILD(pause());
        while (!has_mark(&await_call(&seen, healthy, SYSCALL_SIGNAL)->sample))
            continue;
        end_child(healthy);
        close(fault_fd);
        while (!await_call(&seen, stalled, SYSCALL_SIGNAL)->sample.stack)
            continue;
    }
    end_child(stalled);
}

static int sample_own_namespace(void)
{
    pid_t child = IN_CHILD(pause());
    CLEANUP(unwatch) Seen seen = watch(0, false);
    bool is_right =
        !seen.has_bpf || (await_call(&seen, child, SYSCALL_SIGNAL)->sample.pid == child &&
                          seen.pass->thread_count < 10);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_as_pid_1(void)
{
    int status = 0;
    if (unshare(CLONE_NEWPID) == 0)
        waitpid(IN_CHILD(sample_own_namespace()), &status, 0);
    else
        printf("a pid namespace is left untested: %m\n");
    return status != 0;
}

START_TEST(in_a_pid_namespace_it_sees_only_that_and_by_its_ids)
{
    int status = -1;
    waitpid(IN_CHILD(run_as_pid_1()), &status, 0);
    ck_assert_int_eq(status, 0);
}

START_TEST(the_stack_of_the_daemon_is_not_copied_while_it_sleeps)
{
    pid_t daemon = IN_CHILD(pause());
    TaskSamplerPlan plan = {200, daemon, 8 * KIB, .own_pid = daemon};
    CLEANUP(unwatch) Seen seen = {0};
    OK(task_sampler_new(&plan, &seen.sampler, NULL));
    const TaskSample *task;
    do
        task = look(&seen, daemon);
    while (!task || task->on_cpu || task->state.task != TASK_STATE_SLEEPING);
    ck_assert_ptr_null(task->sample.stack);
    if (!task_sampler_bpf_problem(seen.sampler))
        ck_assert_ptr_null(task->sample.chain);
    end_child(daemon);
}

START_TEST(a_stopped_sampler_takes_no_more_passes)
{
    CLEANUP(unwatch) Seen seen = watch(getpid(), true);
    look(&seen, 0);
    task_sampler_stop(seen.sampler);
    uint64_t stopped_ns = monotonic_ns();
    usleep(100 * 1000); /* the time of 20 passes */
    int later = 0;
    for (const TaskPass *pass; (pass = task_sampler_next(seen.sampler));)
        later += pass->time_ns > stopped_ns;
    ck_assert_int_le(later, 1);
}

UNIT_TESTS(a_stopped_sampler_takes_no_more_passes,
           the_stack_of_the_daemon_is_not_copied_while_it_sleeps,
           a_copy_is_dropped_if_the_thread_ran_meanwhile, a_copy_that_hangs_holds_up_no_other,
           in_a_pid_namespace_it_sees_only_that_and_by_its_ids, bpf_gives_the_call_and_its_file,
           proc_gives_the_call_and_its_file, a_socket_has_its_role_and_its_peer,
           bpf_reports_a_thread_when_it_moves_and_when_it_ends,
           proc_reports_a_thread_when_it_moves_and_when_it_ends,
           the_delays_of_a_thread_add_up_to_the_kernels)

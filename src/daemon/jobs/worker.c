#include "daemon/jobs/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/jobs/cpu-meter.h"
#include "daemon/jobs/pool.h"

typedef VEC(const char *) Words;

/*
 * Shared by a worker's owner and the thread that waits for its end. The last of the two reaps the
 * process, so until then its pid cannot come to mean another.
 */
struct WorkerWatch {
    _Atomic unsigned references;
    _Atomic bool killed_by_owner;
    pid_t pid;
    InstalledPart part;
};

static _Atomic uint64_t kill_count, last_kill_ns;

const char *worker_name(InstalledPart part)
{
    static const char *const names[] = {[PART_EXPORTER] = "exporter",
                                        [PART_HISTORY] = "history worker",
                                        [PART_SYMBOLIZER] = "symbolizer"};
    return names[part];
}

static int list_arguments(const char *path, const char *const *arguments, Words *out)
{
    TRY(VEC_PUSH(out, path));
    for (; arguments && *arguments; arguments++)
        TRY(VEC_PUSH(out, *arguments));
    return VEC_PUSH(out, NULL);
}

static int list_environment(Words *out)
{
    static const char *const kept[] = {
        "ASAN_OPTIONS=", "LSAN_OPTIONS=", "TSAN_OPTIONS=", "UBSAN_OPTIONS=", "LD_LIBRARY_PATH="};
    for (char **variable = environ; variable && *variable; variable++)
        for (size_t i = 0; i < ARRAY_LEN(kept); i++)
            if (text_after(*variable, kept[i]))
                TRY(VEC_PUSH(out, *variable));
    return VEC_PUSH(out, NULL);
}

/* Each descriptor is first copied to an unused number, so that none overwrites another. */
static int arrange_descriptors(posix_spawn_file_actions_t *actions, const WorkerPlan *plan,
                               int lifeline)
{
    int count = (int)plan->fd_count + 1;
    int spare = MAX(count, lifeline + 1);
    for (size_t i = 0; i < plan->fd_count; i++)
        spare = MAX(spare, plan->fds[i] + 1);

    for (int i = 0; i < count; i++) {
        int fd = i == count - 1 ? lifeline : plan->fds[i];
        TRY(fd < 0 ? -posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null", O_RDWR, 0)
                   : -posix_spawn_file_actions_adddup2(actions, fd, spare + i));
    }
    for (int i = 0; i < count; i++)
        TRY(-posix_spawn_file_actions_adddup2(actions, spare + i, i));
    TRY(-posix_spawn_file_actions_addchdir_np(actions, "/"));
    return -posix_spawn_file_actions_addclosefrom_np(actions, count);
}

/*
 * Its own process group shields the worker from Ctrl-C. Its own session would also make it an
 * autogroup of the scheduler, which on a busy machine delays each exchange with the daemon.
 */
static int reset_signals(posix_spawnattr_t *attributes)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    TRY(-posix_spawnattr_setsigmask(attributes, &none));
    TRY(-posix_spawnattr_setsigdefault(attributes, &all));
    return -posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                     POSIX_SPAWN_SETPGROUP);
}

static int spawn(const char *path, const WorkerPlan *plan, int lifeline, pid_t *out_pid)
{
    AUTO_VEC Words arguments = {0};
    AUTO_VEC Words environment = {0};
    TRY(list_arguments(path, plan->arguments, &arguments));
    TRY(list_environment(&environment));

    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions = {0};
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes = {0};
    TRY(-posix_spawn_file_actions_init(&actions));
    TRY(-posix_spawnattr_init(&attributes));
    TRY(arrange_descriptors(&actions, plan, lifeline));
    TRY(reset_signals(&attributes));
    return -posix_spawn(out_pid, path, &actions, &attributes, (char **)arguments.items,
                        (char **)environment.items);
}

/*
 * The pipe signals its owner when the last writer goes. PR_SET_PDEATHSIG would not do: it fires
 * when the starting thread ends, and a change of user clears it. The worker becomes the owner once
 * it has a pid.
 */
static int prepare_lifeline(int read_end)
{
    TRY(SYS(fcntl(read_end, F_SETSIG, SIGKILL)));
    return SYS(fcntl(read_end, F_SETFL, O_ASYNC));
}

static void watch_unref(WorkerWatch *watch)
{
    if (--watch->references > 0)
        return;
    cpu_meter_remove_worker(watch->pid);
    TEMP_FAILURE_RETRY(waitpid(watch->pid, NULL, 0));
    free(watch);
}

static void *await_end(void *argument)
{
    WorkerWatch *watch = argument;
    pthread_setname_np(pthread_self(), "watch");
    siginfo_t end = {0};
    int r = SYS(TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)watch->pid, &end, WEXITED | WNOWAIT)));
    if (r == 0 && end.si_code != CLD_EXITED &&
        !(watch->killed_by_owner && end.si_status == SIGKILL)) {
        log_warning(0, "the %s, pid %d, was killed by signal %d (%s)%s", worker_name(watch->part),
                    watch->pid, end.si_status, sigdescr_np(end.si_status) ?: "unnamed",
                    end.si_status == SIGKILL ? "; if by the OOM killer, the kernel's log says so"
                                             : "");
        last_kill_ns = realtime_ns();
        kill_count++;
    }
    watch_unref(watch);
    return NULL;
}

static int start_watching(Worker *worker, InstalledPart part)
{
    AUTO_FREE WorkerWatch *watch = TRY_ALLOC(malloc(sizeof(*watch)));
    *watch = (WorkerWatch){.references = 2, .pid = worker->pid, .part = part};
    TRY(thread_start_detached(await_end, watch));
    worker->watch = TAKE(watch);
    return 0;
}

static int start(Worker *out, const char *path, const WorkerPlan *plan)
{
    int ends[2];
    TRY(SYS(pipe2(ends, O_CLOEXEC)));
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];

    Worker worker = {0};
    TRY(prepare_lifeline(read_end));
    TRY(spawn(path, plan, read_end, &worker.pid));
    worker.lifeline = take_fd(&write_end);
    worker.pidfd = SYS(pidfd_open(worker.pid, 0));
    int r = worker.pidfd < 0 ? worker.pidfd : SYS(fcntl(read_end, F_SETOWN, worker.pid));
    if (r >= 0)
        r = start_watching(&worker, plan->part);
    if (r >= 0) {
        cpu_meter_add_worker(worker.pid);
        *out = worker;
        return 0;
    }
    kill(worker.pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(worker.pid, NULL, 0));
    worker_release(&worker);
    return r;
}

int worker_start(Worker *out, const WorkerPlan *plan, Error *error)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    int r = install_find(plan->part, &path);
    if (r < 0)
        return ERROR(error, r, "cannot find %s: %m; install perfsnap again", buffer_text(&path));
    r = start(out, path.data, plan);
    return r < 0 ? ERROR(error, r, "cannot start %s: %m", path.data) : 0;
}

void worker_release(Worker *worker)
{
    closep(&worker->pidfd);
    closep(&worker->lifeline);
    if (worker->watch)
        watch_unref(worker->watch);
    *worker = (Worker){0};
}

int worker_reap(Worker *worker)
{
    if (worker->pid == 0)
        return -ECHILD;
    siginfo_t end = {0};
    int r = SYS(waitid(P_PID, (id_t)worker->pid, &end, WEXITED | WNOHANG | WNOWAIT));
    if (r == 0 && end.si_pid == 0)
        return -EAGAIN;
    worker_release(worker);
    TRY(r);
    return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

void worker_kill(Worker *worker)
{
    if (worker_reap(worker) != -EAGAIN)
        return;
    worker->watch->killed_by_owner = true;
    kill(worker->pid, SIGKILL);
    worker_release(worker);
}

WorkerKills worker_kills(void)
{
    return (WorkerKills){kill_count, last_kill_ns};
}

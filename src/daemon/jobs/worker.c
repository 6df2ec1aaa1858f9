#include "daemon/jobs/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "common/base/text.h"
#include "daemon/jobs/pool.h"

typedef VEC(const char *) Words;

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
 * when the starting thread ends, and a change of user clears it.
 */
static int arm_lifeline(int read_end, pid_t pid)
{
    TRY(SYS(fcntl(read_end, F_SETOWN, pid)));
    TRY(SYS(fcntl(read_end, F_SETSIG, SIGKILL)));
    return SYS(fcntl(read_end, F_SETFL, O_ASYNC));
}

static int start(Worker *out, const char *path, const WorkerPlan *plan)
{
    int ends[2];
    TRY(SYS(pipe2(ends, O_CLOEXEC)));
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];

    Worker worker = {0};
    TRY(spawn(path, plan, read_end, &worker.pid));
    worker.lifeline = take_fd(&write_end);
    worker.pidfd = SYS(pidfd_open(worker.pid, 0));
    int r = worker.pidfd < 0 ? worker.pidfd : arm_lifeline(read_end, worker.pid);
    if (r < 0)
        worker_kill(&worker);
    else
        *out = worker;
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

static void release(Worker *worker)
{
    closep(&worker->pidfd);
    closep(&worker->lifeline);
    *worker = (Worker){0};
}

int worker_reap(Worker *worker)
{
    if (worker->pid == 0)
        return -ECHILD;
    int status = 0;
    int r = SYS(waitpid(worker->pid, &status, WNOHANG));
    if (r == 0)
        return -EAGAIN;
    release(worker);
    TRY(r);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void *await_child(void *pid)
{
    TEMP_FAILURE_RETRY(waitpid((pid_t)(intptr_t)pid, NULL, 0));
    return NULL;
}

void worker_kill(Worker *worker)
{
    if (worker_reap(worker) != -EAGAIN)
        return;
    kill(worker->pid, SIGKILL);
    /* Without a thread, the zombie stays until the daemon ends. */
    (void)thread_start_detached(await_child, (void *)(intptr_t)worker->pid);
    release(worker);
}

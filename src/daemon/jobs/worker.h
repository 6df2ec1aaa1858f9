/*
 * A worker is one of perfsnap's unprivileged programs, run as a child of the daemon. It is killed
 * when the daemon ends, however that happens, but outlives the thread that started it. A thread
 * waits for its end, so a worker that crashes or is killed is logged and counted at once.
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/install.h"

typedef struct WorkerWatch WorkerWatch;

/* All zeros is no worker. */
typedef struct Worker {
    pid_t pid;
    int pidfd;    /* turns readable when the worker has ended */
    int lifeline; /* the kernel kills the worker when this is closed */
    WorkerWatch *watch;
} Worker;

typedef struct WorkerPlan {
    InstalledPart part;
    const char *const *arguments; /* after the program's name; NULL, or ends with NULL */
    const int *fds;               /* become descriptors 0, 1, 2, 3...; -1 stands for /dev/null */
    size_t fd_count;              /* at least 3 */
} WorkerPlan;

/* For messages: "exporter". */
const char *worker_name(InstalledPart part);

/*
 * The worker starts with default signals, and an environment of only the loader's and sanitizers'
 * variables. It gets one descriptor after the plan's, the lifeline, which it must leave open. It
 * must enter the sandbox.
 */
int worker_start(Worker *out, const WorkerPlan *plan, Error *error);

/*
 * Never blocks. Returns -EAGAIN while the worker runs. Otherwise `worker` becomes no worker, and
 * the result is its exit status, or 128 plus the signal that ended it.
 */
int worker_reap(Worker *worker);

/* Kills the worker, if there is one, and has it reaped in the background. Never blocks. */
void worker_kill(Worker *worker);

/* The same for a worker that is ending by itself, whose death is then not taken for our doing. */
void worker_release(Worker *worker);

/* Of all the workers that a signal ended, other than by worker_kill(). */
typedef struct WorkerKills {
    uint64_t count;
    uint64_t last_ns; /* since 1970, or 0 */
} WorkerKills;

WorkerKills worker_kills(void);

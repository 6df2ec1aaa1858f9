/*
 * A worker is one of perfsnap's unprivileged programs, run as a child of the daemon. It is killed
 * when the daemon ends, however that happens, but outlives the thread that started it.
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/install.h"

/* All zeros is no worker. */
typedef struct Worker {
    pid_t pid;
    int pidfd;    /* turns readable when the worker has ended */
    int lifeline; /* the kernel kills the worker when this is closed */
} Worker;

typedef struct WorkerPlan {
    InstalledPart part;
    const char *const *arguments; /* after the program's name; NULL, or ends with NULL */
    const int *fds;               /* become descriptors 0, 1, 2, 3...; -1 stands for /dev/null */
    size_t fd_count;              /* at least 3 */
} WorkerPlan;

/*
 * The worker starts with default signals, and an environment of only the loader's and sanitizers'
 * variables. It gets one descriptor after the plan's, the lifeline, which it must leave open. It
 * must call sandbox_enter().
 */
int worker_start(Worker *out, const WorkerPlan *plan, Error *error);

/*
 * Never blocks. Returns -EAGAIN while the worker runs. Otherwise `worker` becomes no worker, and
 * the result is its exit status, or 128 plus the signal that ended it.
 */
int worker_reap(Worker *worker);

/* Kills the worker, if there is one, and has it reaped in the background. Never blocks. */
void worker_kill(Worker *worker);

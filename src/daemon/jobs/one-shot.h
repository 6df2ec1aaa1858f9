/* Runs a worker that does one thing and exits. */
#pragma once

#include "daemon/jobs/worker.h"

/* Returns an empty file in memory, for a worker's input or output. */
int one_shot_new_file(Error *error);

/*
 * Blocks, for a bounded time. Returns the exit status, -ECHILD if a signal ended the worker,
 * -ETIME if it hung, or another failure. `cancel_fd` turning readable gives -ECANCELED; it may be
 * -1.
 */
int one_shot_run(const WorkerPlan *plan, int cancel_fd, Error *error);

enum { ONE_SHOT_ATTEMPTS = 3 }; /* a worker that was killed is likely to succeed the next time */

/* A pool whose jobs finish on the event loop. All zeros may be deinitialized. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/jobs/pool.h"

typedef struct LoopPool {
    Mailbox *mailbox;
    Pool *pool;
    sd_event_source *mail, *tending;
} LoopPool;

/* It must not move afterwards. */
int loop_pool_init(LoopPool *loop_pool, sd_event *loop, const char *name, unsigned max_threads);

/* Waits a few seconds for running jobs, and calls no job's `finish`. */
void loop_pool_deinit(LoopPool *loop_pool);

void loop_pool_submit(LoopPool *loop_pool, Job *job);

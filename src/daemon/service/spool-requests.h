/* Lets clients read the windows that are not snapshots yet, the one under way among them. */
#pragma once

#include "daemon/control/request.h"
#include "daemon/jobs/loop-pool.h"
#include "daemon/service/always-on.h"

/* All zeros may be deinitialized. */
typedef struct SpoolRequests {
    LoopPool pool;           /* one thread, so that the jobs finish in order */
    VEC(Request *) requests; /* oldest first, one for each job */
} SpoolRequests;

int spool_requests_init(SpoolRequests *queue, sd_event *loop);

/* Refuses the requests that wait, once the event loop has ended. */
void spool_requests_deinit(SpoolRequests *queue);

/* Answers `spool [after=SEQUENCE]`. Returns as a handler does. */
int spool_requests_add(SpoolRequests *queue, AlwaysOn *always_on, Request *request);

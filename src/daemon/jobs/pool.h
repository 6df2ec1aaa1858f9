/*
 * Threads for work that blocks. Jobs start in the order given, on one thread while that keeps up. A
 * job that stalls holds up no other, as the pool then adds a thread, up to its limit. With a limit
 * of one, jobs run strictly in order.
 */
#pragma once

#include "common/base/clock.h"
#include "daemon/jobs/mailbox.h"

/* Longer than an open on a healthy disk, but shorter than most processes live. */
#define POOL_STALL_NS (50 * NS_PER_MS)

typedef struct Pool Pool;

/* Jobs that have run go to `mailbox`, which must outlive the pool. `name` names the threads. */
int pool_new(Pool **out, const char *name, unsigned max_threads, Mailbox *mailbox);

/*
 * Destroys the jobs that have not started, and waits up to `grace_ns` for the rest. One that takes
 * longer is abandoned: its own thread destroys it, if it ever returns. Returns false if so.
 */
bool pool_free(Pool *pool, uint64_t grace_ns);

void pool_submit(Pool *pool, Job *job);

/* Empties `jobs` into the pool, whose thread then wakes once for them all. */
void pool_submit_all(Pool *pool, JobQueue *jobs);

/* Destroys the jobs that match and have not started. */
void pool_cancel(Pool *pool, bool (*matches)(const Job *job, void *context), void *context);

/*
 * Adds a thread if jobs wait behind stalled ones, or if none could be made before. Call now and
 * then. It returns true while jobs wait that a stall could hold up: call again in POOL_STALL_NS.
 */
bool pool_tend(Pool *pool);

/* Runs `function(argument)` on a detached thread of its own, with all signals blocked. */
int thread_start_detached(void *(*function)(void *), void *argument);

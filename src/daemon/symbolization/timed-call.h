/*
 * Calls a function with a timeout. It runs on a thread of its own, which also cleans up after it.
 * That thread may change its rights, and may hang in open(), read() or close() without blocking the
 * caller.
 */
#pragma once

#include "common/base/vec.h"

/* Past these, a call fails at once with -ETIMEDOUT, until a stuck one returns. */
enum { TIMED_CALLS_STUCK_PER_CAUSE = 2, TIMED_CALLS_STUCK_MAX = 64 };

typedef struct TimedCall TimedCall;

/* All zeros is none. */
typedef struct TimedCalls {
    VEC(TimedCall *) started; /* those whose threads have not ended, but for `idle` */
    TimedCall *idle;          /* whose thread waits for the next plan that shares one; or NULL */
} TimedCalls;

typedef struct TimedCallPlan {
    int (*run)(void *context); /* fails with a negative errno */
    void (*destroy)(void *context);
    void *context;
    uint64_t cause; /* the same for calls that would hang for the same reason */
    int timeout_ms;
    int cancel_fd; /* ends the wait by turning readable */

    /* For frequent calls. `run` must leave its thread as it was, and `destroy` must not block. */
    bool shares_thread;
} TimedCallPlan;

/* Runs on the caller's thread. It may use the plan's context only if `result` is not negative. */
typedef int TimedCallFinish(void *context, int result);

/* Takes ownership of the plan's context. Calls `finish` exactly once, and returns its result. */
int timed_calls_run(TimedCalls *calls, const TimedCallPlan *plan, TimedCallFinish *finish,
                    void *context);

/* Never blocks. Stuck threads clean up after themselves. */
void timed_calls_deinit(TimedCalls *calls);

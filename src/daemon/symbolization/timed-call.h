/*
 * Calls a function with a timeout, on another thread. That thread may take a user's rights, and may
 * hang in open(), read() or close() without blocking the caller. Making a thread costs more than
 * most calls, so a few are kept for later calls that need the same rights.
 */
#pragma once

#include "common/base/vec.h"
#include "daemon/processes/user.h"

/* Past these, a call fails at once with -ETIMEDOUT, until a stuck one returns. */
enum { TIMED_CALLS_STUCK_PER_CAUSE = 2, TIMED_CALLS_STUCK_MAX = 64 };

typedef struct TimedCall TimedCall;

/* All zeros is none. */
typedef struct TimedCalls {
    VEC(TimedCall *) started; /* those whose threads have not ended, oldest first */
} TimedCalls;

typedef struct TimedCallPlan {
    int (*run)(void *context);      /* fails with a negative errno */
    void (*destroy)(void *context); /* may block only after a `run` that succeeded */
    void *context;
    uint64_t cause; /* the same for calls that would hang for the same reason */
    int timeout_ms;
    int cancel_fd; /* ends the wait by turning readable */

    const User *user; /* whose rights `run` assumes first thing, or NULL if it needs the daemon's */
    bool caller_destroys; /* `destroy` cannot block, so it runs on the caller's thread */
} TimedCallPlan;

/* Runs on the caller's thread. It may use the plan's context only if `result` is not negative. */
typedef int TimedCallFinish(void *context, int result);

/* Takes ownership of the plan's context. Calls `finish` exactly once, and returns its result. */
int timed_calls_run(TimedCalls *calls, const TimedCallPlan *plan, TimedCallFinish *finish,
                    void *context);

/* Never blocks. Stuck threads clean up after themselves. */
void timed_calls_deinit(TimedCalls *calls);

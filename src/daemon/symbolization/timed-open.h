/*
 * Opens a file with a timeout. A thread of its own opens the file, lends the descriptor to the
 * caller, and closes it again. That thread may change its rights, and may hang in open() or close()
 * without blocking the caller.
 */
#pragma once

#include "common/base/vec.h"

/* Past these, an open fails at once with -ETIMEDOUT, until a stuck one returns. */
enum { TIMED_OPENS_STUCK_PER_CAUSE = 2, TIMED_OPENS_STUCK_MAX = 64 };

typedef struct TimedOpen TimedOpen;

/* The opens whose threads have not ended. All zeros is none. */
typedef VEC(TimedOpen *) TimedOpens;

typedef struct TimedOpenPlan {
    int (*open)(void *context); /* returns a descriptor or a negative errno */
    void (*destroy)(void *context);
    void *context;
    uint64_t cause; /* the same for opens that would hang for the same reason */
    int timeout_ms;
    int cancel_fd; /* ends the wait by turning readable */
} TimedOpenPlan;

/* `fd` is a descriptor, which must not be closed, or the negative errno of the opening. */
typedef int TimedOpenBorrower(void *context, int fd);

/* Takes ownership of the plan's context. Calls `borrow` exactly once, and returns its result. */
int timed_opens_run(TimedOpens *opens, const TimedOpenPlan *plan, TimedOpenBorrower *borrow,
                    void *context);

/* Never blocks. Stuck threads clean up after themselves. */
void timed_opens_deinit(TimedOpens *opens);

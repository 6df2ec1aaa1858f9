/*
 * Opens a file on a throw-away thread, lends the descriptor, and closes it on that thread again.
 * The thread may change its own rights, and may hang in either step without holding anyone up.
 */
#pragma once

#include "common/base/vec.h"

/* Past these, an errand fails at once with -ETIMEDOUT, until a stuck one returns. */
enum { ERRANDS_STUCK_PER_CAUSE = 2, ERRANDS_STUCK_MAX = 64 };

typedef struct Errand Errand;

/* The errands whose threads have not ended. All zeros is none. */
typedef VEC(Errand *) Errands;

typedef struct ErrandPlan {
    int (*open)(void *context); /* returns a descriptor or a negative errno */
    void (*destroy)(void *context);
    void *context;
    uint64_t cause; /* the same for errands that would hang for the same reason */
    int timeout_ms;
    int cancel_fd; /* ends the wait by turning readable */
} ErrandPlan;

/* `fd` is a descriptor, which must not be closed, or the negative errno of the opening. */
typedef int ErrandBorrower(void *context, int fd);

/* Takes over the plan's context. Returns what `borrow` does, which is called exactly once. */
int errands_run(Errands *errands, const ErrandPlan *plan, ErrandBorrower *borrow, void *context);

/* Never blocks. Stuck threads clean up after themselves. */
void errands_deinit(Errands *errands);

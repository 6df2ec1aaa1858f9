/* A pipeline's waiting threads: starts its task sampler, and hands the passes to the waiters. */
#pragma once

#include "daemon/recording/waiters.h"
#include "daemon/windows/window-queue.h"

/* Set the first three fields. */
typedef struct Passes {
    Waiters waiters;
    WindowQueue *windows;
    PlanTable *plans;

    TaskSampler *sampler; /* or NULL */
    bool is_starting;
} Passes;

/* Starts to sample the threads that are off a CPU, if the options ask for that. */
int passes_start(Passes *passes, Pool *pool);

/* Call it once the last window has ended: nothing would read further passes. */
void passes_stop(Passes *passes);

/* Call it after the pool is freed, and after aggregator_deinit(). */
void passes_deinit(Passes *passes);

/* Takes the passes that had ended by `until_ns`, and returns when the next one ended. */
uint64_t passes_read(Passes *passes, uint64_t until_ns);

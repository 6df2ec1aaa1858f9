/*
 * Turns the task sampler's passes into samples of waiting. It remembers each thread's Wait, as a
 * pass leaves out the threads that have not moved.
 *
 * A thread that is blocked gets one sample from each pass. Time spent runnable comes from the
 * kernel's run delay instead, so the two never overlap. It gives one sample for each period's
 * worth of it, as a snapshot spreads an entry's weight evenly over its samples.
 */
#pragma once

#include "daemon/recording/aggregator.h"
#include "daemon/waiting/task-sampler.h"

/* Set the first two fields. */
typedef struct Waiters {
    Aggregator *aggregator;
    pid_t own_pid; /* the daemon's: its threads' and its workers' sleep is left out */

    Map by_tid;
    U32Vec want_copy;    /* the tids that the task sampler should report anew */
    U32Vec want_no_copy; /* those whose stacks it should leave alone until then */
    uint64_t covered_ns; /* the passes so far stand for the time up to here; 0 before the first */
    uint64_t first_unsure_id; /* of the images made since events were first detached, or 0 */
    size_t bytes;
    bool warned_of_memory;
} Waiters;

/* Call it after aggregator_deinit(). */
void waiters_deinit(Waiters *waiters);

/* The side-band records must have been applied up to the pass's time. */
void waiters_add_pass(Waiters *waiters, Window *window, const TaskPass *pass);

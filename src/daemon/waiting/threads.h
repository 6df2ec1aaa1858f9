/* What is kept of each thread from one pass to the next, to tell what has changed. */
#pragma once

#include "common/base/map.h"
#include "daemon/waiting/pass.h"

/* Set the first two fields. */
typedef struct Threads {
    TaskSource *source;
    const TaskSamplerPlan *plan;
    Map by_id;
    uint64_t scans;
    U32Vec repeats;        /* thread ids, oldest first */
    uint64_t last_pass_ns; /* the time of the last one that succeeded, or 0 */
    bool has_failed;       /* the last one did */
} Threads;

void threads_deinit(Threads *threads);

/* Fills an empty pass. After a failure, drop the pass: the next one has every thread. */
int threads_scan(Threads *threads, Pass *pass);

/* Has a later pass report the thread, moved or not. Each pass takes a bounded number of those. */
void threads_repeat(Threads *threads, pid_t tid);

/* The stack of a thread that is spared is not copied. */
void threads_spare(Threads *threads, pid_t tid, bool is_spared);

/*
 * Copies the user stacks of a pass, and walks their script frames, in one job for each process. A
 * copy takes the process's mmap lock and may read from swap or a file, so it can hang. The pool
 * then goes on with another thread, and that process gets no further job until this one returns.
 */
#pragma once

#include "common/base/map.h"
#include "daemon/jobs/pool.h"
#include "daemon/waiting/pass.h"

enum { STACK_COPIES_MAX = 1024 }; /* in one pass; further samples keep `lacks_stack` */

/* After the pass's time. It lets the pool get round a few hung copies. */
#define COPY_DEADLINE_NS (4 * POOL_STALL_NS)

/* What the walker left for a thread's next walk, when it last found frames. */
typedef struct WalkHint {
    pid_t tid;
    uint64_t value;
} WalkHint;

typedef struct StackCopier {
    uint32_t copy_bytes;
    PlanTable *plans;
    int run_check_fd;
    Pool *pool;
    Map jobs; /* by pid */
    size_t rotation;
    WalkHint hints[STACK_COPIES_MAX]; /* threads that share a slot only search more often */
} StackCopier;

/* Jobs finish where `mailbox` is dispatched. Only the last of a pass wakes its owner. */
int stack_copier_init(StackCopier *copier, const TaskSamplerPlan *plan, const TaskSource *source,
                      Mailbox *mailbox);
void stack_copier_deinit(StackCopier *copier);

/* The pass is complete once its `copy_jobs` is 0. Its copies take at most `room_bytes`. */
void stack_copier_start(StackCopier *copier, Pass *pass, size_t room_bytes);

/* Completes the pass without the copies that have yet to come. */
void stack_copier_abandon(StackCopier *copier, Pass *pass);

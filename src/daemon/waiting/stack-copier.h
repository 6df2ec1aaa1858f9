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

typedef struct StackCopier {
    uint32_t copy_bytes;
    PlanTable *plans;
    int run_check_fd;
    Pool *pool;
    Map jobs; /* by pid */
    size_t rotation;
} StackCopier;

/* Jobs finish where `mailbox` is dispatched. Only the last of a pass wakes its owner. */
int stack_copier_init(StackCopier *copier, const TaskSamplerPlan *plan, const TaskSource *source,
                      Mailbox *mailbox);
void stack_copier_deinit(StackCopier *copier);

/* The pass is complete once its `copy_jobs` is 0. Its copies take at most `room_bytes`. */
void stack_copier_start(StackCopier *copier, Pass *pass, size_t room_bytes);

/* Completes the pass without the copies that have yet to come. */
void stack_copier_abandon(StackCopier *copier, Pass *pass);

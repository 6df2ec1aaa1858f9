/*
 * Walks the script stacks of a process's waiting threads, from user space. It reads the process's
 * memory, so it can hang. The caller drops a stack if its thread has run meanwhile.
 */
#pragma once

#include <sys/types.h>

#include "common/base/macro.h"
#include "common/runtime/script-stack.h"
#include "common/runtime/walk-plan.h"
#include "common/runtime/walk-thread.h"

/* It keeps the memory that it has read, so it is for one pass. */
typedef struct ProcessWalk ProcessWalk;

/* `plan` must outlive it. NULL without memory. */
ProcessWalk *process_walk_new(const ProcessPlan *plan);
void process_walk_free(ProcessWalk *walk); /* takes NULL */
DEFINE_CLEANUP(ProcessWalk, process_walk_free)

/* `tid` is in our namespace. Give the result to free(). NULL once too much has been read. */
ScriptStack *process_walk_thread(ProcessWalk *walk, pid_t tid, WalkThread *thread);

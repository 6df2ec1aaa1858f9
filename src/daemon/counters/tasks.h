/* The threads that an event of process scope has to be opened on. Later ones inherit it. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/vec.h"

typedef VEC(pid_t) TaskList;

/*
 * Appends the threads of `pid`, first, and of all its descendants. A process that `waits_to_exec`
 * is taken to have neither. -ESRCH if there is no such process.
 */
int tasks_list(pid_t pid, bool waits_to_exec, TaskList *out, Error *error);

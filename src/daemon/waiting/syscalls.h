/* What this architecture's system calls wait for. */
#pragma once

#include "common/spool/wait-state.h"
#include "daemon/waiting/bpf/task-record.h"

/* Fills in the query's `file_sources`. */
void syscalls_list_files(TaskQuery *query);

/* Sets the state's `syscall`, and adds WAIT_HAS_TIMEOUT. */
void syscall_classify(int32_t number, const uint64_t arguments[SYSCALL_ARGUMENTS],
                      WaitState *state);

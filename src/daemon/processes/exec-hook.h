/*
 * A BPF program that takes a reading of every process of the machine at its exec and at its exit.
 * They wait in a ring, and wake nobody. Those that find it full are lost.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/processes/process-reading.h"

typedef struct ExecHook ExecHook;

/* It takes over the reading. */
typedef void ExecHookSink(void *context, ProcessReading *reading);

typedef struct ExecHookPlan {
    size_t argument_bytes; /* how much of the arguments to copy */
    ExecHookSink *sink;
    void *context;
} ExecHookPlan;

/* It blocks, for some tens of milliseconds. */
int exec_hook_new(const ExecHookPlan *plan, ExecHook **out, Error *error);
void exec_hook_free(ExecHook *hook);

/* Hands the readings that wait to the sink. It makes no system call. */
void exec_hook_drain(ExecHook *hook);

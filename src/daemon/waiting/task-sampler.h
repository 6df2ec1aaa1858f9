/*
 * Samples the state of every thread by the wall clock, at jittered instants, on threads of its own.
 * Its owner collects the passes in its next round, and never waits for it.
 *
 * States and kernel frames come from a pass that cannot sleep. User stacks are copied apart from
 * it, as a copy may hang on the very process that is stuck.
 */
#pragma once

#include "common/base/error.h"
#include "common/spool/wait-state.h"
#include "daemon/rings/record.h"

typedef struct TaskSampler TaskSampler;

typedef struct TaskSamplerPlan {
    uint64_t frequency_hz;
    pid_t pid;                 /* this process and its descendants, or 0 for all */
    uint32_t stack_copy_bytes; /* 0 for the registers alone */
    bool wants_targets;
} TaskSamplerPlan;

/* A thread whose state may differ from that of the pass before. */
typedef struct TaskSample {
    Sample sample; /* its chain is the kernel's frames; it has no registers if the copy failed */
    bool on_cpu;   /* or was displaced by the sampler; then there is no state and no stack */
    bool ended;
    uint64_t run_delay_ns; /* spent runnable since it was last reported */
    WaitState state;
    const char *on; /* a path, an address and port, or empty */
} TaskSample;

/* A thread that is left out has not moved, and so waits as it did. */
typedef struct TaskPass {
    uint64_t time_ns;   /* monotonic */
    uint64_t weight_ns; /* the time that it stands for */
    const TaskSample *samples;
    size_t count;
} TaskPass;

/* Uses BPF where it can, and else /proc, which gives states but no stacks. */
int task_sampler_new(const TaskSamplerPlan *plan, TaskSampler **out, Error *error);
void task_sampler_free(TaskSampler *sampler);

/* The oldest pass not yet taken, which holds until the next call, or NULL. */
const TaskPass *task_sampler_next(TaskSampler *sampler);

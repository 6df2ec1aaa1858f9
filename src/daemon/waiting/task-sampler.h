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
    bool avoids_bpf;
} TaskSamplerPlan;

/*
 * A thread whose state may differ from that of the pass before.
 *
 * The sample's chain holds the kernel's frames, less those of the scheduler and its locks, which
 * the kernel leaves out. If the copy of the user stack failed, it has the registers alone. Without
 * BPF it has the user's program counter alone, as a chain that was cut, and no cgroup id.
 */
typedef struct TaskSample {
    Sample sample;
    bool on_cpu;           /* or was displaced by the sampler; there is no state and no stack */
    bool ended;            /* only the sample's pid, tid and time are set */
    uint64_t run_delay_ns; /* spent runnable since it was last reported */
    WaitState state;
    const char *on; /* a path, an address and port, or empty; it is clean text */
} TaskSample;

/*
 * A thread that is left out has not moved, and so waits as it did. One that is runnable or on a CPU
 * is never left out. The first pass is taken at once, has every thread, and has no weight.
 */
typedef struct TaskPass {
    uint64_t time_ns;   /* monotonic */
    uint64_t weight_ns; /* the time that it stands for */
    const TaskSample *samples;
    size_t count;
    size_t thread_count; /* with those left out */
    bool is_slowed;      /* passes are further apart than planned, to bound their cost */
} TaskPass;

/* Uses BPF where it can, and else /proc. Loading the BPF program takes tens of milliseconds. */
int task_sampler_new(const TaskSamplerPlan *plan, TaskSampler **out, Error *error);
void task_sampler_free(TaskSampler *sampler);

/* Why it reads /proc, as a sentence, or NULL if it uses BPF. */
const char *task_sampler_bpf_problem(const TaskSampler *sampler);

/*
 * The oldest pass not yet taken, which holds until the next call, or NULL. Call it until it gives
 * NULL: the caller's CPU time up to the next call counts toward the cost of the pass.
 */
const TaskPass *task_sampler_next(TaskSampler *sampler);

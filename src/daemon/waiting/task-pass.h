/* What the task sampler is asked for, and what it gives. */
#pragma once

#include "common/spool/wait-state.h"
#include "daemon/rings/record.h"
#include "daemon/scripts/plan-table.h"

typedef struct TaskSamplerPlan {
    uint64_t frequency_hz;
    pid_t pid;                 /* this process and its descendants, or 0 for all */
    uint32_t stack_copy_bytes; /* 0 for the registers alone */
    bool wants_targets;
    bool avoids_bpf;
    PlanTable
        *plans;    /* or NULL; with each copy of a stack, the script frames are walked by these */
    pid_t own_pid; /* or 0; its sleep is not counted, so those stacks are not copied */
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
    uint64_t cgroup_set;   /* changes with its cgroup in any hierarchy; 0 if not known */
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
    size_t thread_count;   /* with those left out */
    bool is_slowed;        /* passes are further apart than planned, to bound their cost */
    bool has_every_thread; /* as it follows one that failed; so any other thread has ended */
} TaskPass;

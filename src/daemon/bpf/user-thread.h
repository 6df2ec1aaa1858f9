/* What a thread knows of itself. The verifier must know each `task` to be one. */
#pragma once

#include "daemon/bpf/kernel.h"

/* In its own pid namespace. */
static inline uint32_t own_id_of(const struct task_struct *task)
{
    if (task->thread_pid->level == 0)
        return task->pid;
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *id = id_at(pid, BPF_CORE_READ(pid, level));
    return BPF_CORE_READ(id, nr);
}

/* A thread may set the register by itself, and then this lags until it next leaves the CPU. */
static inline uint64_t thread_pointer_of(const struct task_struct *task)
{
#if defined(__x86_64__)
    return task->thread.fsbase;
#else
    return task->thread.uw.tp_value;
#endif
}

/* For a program that runs in any task, and gives its id as the daemon sees that. */
#pragma once

#include "daemon/bpf/kernel.h"

/* The pointer is only ever compared. */
const void *our_namespace;
uint32_t our_level;

/* Call it once, in a task of the daemon. */
static inline void note_our_namespace(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    our_level = BPF_CORE_READ(pid, level);
    const struct upid *id = id_at(pid, our_level);
    our_namespace = BPF_CORE_READ(id, ns);
}

/* A task's id in the daemon's namespace, or 0 if it is outside. */
static inline int32_t id_in_our_namespace(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < our_level)
        return 0;
    const struct upid *id = id_at(pid, our_level);
    return BPF_CORE_READ(id, ns) == our_namespace ? BPF_CORE_READ(id, nr) : 0;
}

/* Gives a walk the registers that a thread had when it entered the kernel. */
#pragma once

#include "common/runtime/walk-thread.h"
#include "daemon/bpf/registers.h"

static inline void walk_thread_set_registers(WalkThread *thread, const uint64_t saved[PT_WORDS])
{
    thread->instruction_pointer = saved[PT_PC];
    thread->stack_pointer = saved[PT_SP];
    thread->frame_pointer = saved[PT_FP];
#if defined(__x86_64__)
    thread->dispatch[0] = saved[1];
    thread->dispatch[1] = saved[0];
#else
    thread->dispatch[0] = saved[27];
    thread->dispatch[1] = saved[28];
    thread->link = saved[30];
#endif
}

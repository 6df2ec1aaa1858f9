/* The thread whose script stack is walked. BPF programs include this file too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct WalkThread {
    void *memory; /* for walk_read() */
    uint64_t instruction_pointer, stack_pointer, frame_pointer;
    uint64_t link;           /* arm64's link register, else 0 */
    uint64_t dispatch[2];    /* r14 and r15, or x27 and x28, where PHP's loop keeps its place */
    uint64_t thread_pointer; /* the base of its thread-local storage; 0 if not known */
    uint32_t tid;            /* as its own process sees it */
    bool is_main;            /* it is its process's first thread */

    /* A walker may leave a value here for the thread's next walk. It may be stale, or 0. */
    uint64_t hint;
} WalkThread;

/*
 * What the walkers of script stacks have in common. A walker follows pointers by a table of
 * offsets that the symbolizer has worked out, and copies a few numbers from each frame.
 *
 * Walkers are inline functions, so that one text serves both the BPF program that runs at a sample
 * and the copying of a waiting thread's stack. Whoever includes one defines walk_read().
 */
#pragma once

#include <stdbool.h>

#include "common/runtime/script-frame.h"

/* The thread whose stack is walked. */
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

/* A walk calls a walker's `step` until that returns one of the last two. */
typedef enum WalkStep {
    WALK_FRAME,   /* it has set the next frame, innermost first */
    WALK_NOTHING, /* it has passed over something else */
    WALK_DONE,    /* the thread has no further frames */
    WALK_FAILED,  /* it has, or may have, but they cannot be reached */
} WalkStep;

enum { WALK_MAX_STEPS = 4096 }; /* which include the search for the thread's state */

/* Copies all `size` bytes of the thread's process, or returns false. */
static bool walk_read(const WalkThread *thread, uint64_t address, void *out, uint32_t size);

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
#include "common/runtime/walk-thread.h"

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

/* Adds a word to a digest, from which tags are made. */
static inline uint64_t walk_mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15;
    return digest ^ (digest >> 32);
}

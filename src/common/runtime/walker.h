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

/* A longer text is known by its length and this much of its end. */
typedef struct TextTail {
    uint64_t words[8];
} TextTail;

/* The digest of the `size` bytes before `end`, or 1 if they cannot be read. `tail` is scratch. */
static inline uint64_t walk_digest_text(const WalkThread *thread, uint64_t end, uint64_t size,
                                        TextTail *tail)
{
    uint64_t digest = size;
    if (size > sizeof(*tail))
        size = sizeof(*tail);
    __builtin_memset(tail, 0, sizeof(*tail));
    if (size && !walk_read(thread, end - size, tail, (uint32_t)size))
        return 1;
    for (uint32_t i = 0; i < sizeof(*tail) / sizeof(uint64_t); i++)
        digest = tag_mix(digest, tail->words[i]);
    return digest;
}

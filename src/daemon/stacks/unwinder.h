/* Walks a sampled user stack. It takes registers and bytes, and knows nothing of files or names. */
#pragma once

#include "common/unwind/architecture.h"

typedef struct UnwindInput {
    const uint64_t *registers; /* one for each bit of the mask, of a 64-bit task */
    const uint8_t *stack;      /* from the stack pointer up */
    size_t stack_bytes;
    const Architecture *architecture; /* NULL for this machine's */
} UnwindInput;

/*
 * Addresses are runtime ones: the instruction of an interrupted frame, else the last byte of the
 * call.
 */
typedef struct UnwindVisitor {
    /*
     * Takes the next frame, innermost first, and returns its rule, which holds until the next call.
     * NULL refuses the frame, as it is in no executable mapping or there is no room, and ends the
     * walk.
     */
    const UnwindRule *(*frame)(void *context, uint64_t address);

    /*
     * May be NULL. After a caller's pending rule, it is told of further addresses whose rules the
     * walk may need, so that one request to the symbolizer serves the rest of the stack. Most are
     * not even code. A new first frame is common and its callers are mostly known, so that alone
     * brings no guesses: a wholly new stack takes two requests. It returns whether to go on.
     */
    bool (*guess)(void *context, uint64_t address);

    void *context;
} UnwindVisitor;

typedef enum UnwindResult {
    UNWIND_REACHED_ROOT,
    UNWIND_STOPPED_EARLY,
    UNWIND_NEEDS_RULE, /* the last frame's rule is pending */
} UnwindResult;

/* Rules must be valid or pending. Whatever they and the stack hold, the walk ends. */
UnwindResult unwind_stack(const UnwindInput *input, const UnwindVisitor *visitor);

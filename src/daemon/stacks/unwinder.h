/* Walks a sampled user stack. It takes registers and bytes, and knows nothing of files or names. */
#pragma once

#include "common/runtime/script-stack.h"
#include "common/unwind/architecture.h"

typedef struct UnwindInput {
    const uint64_t *registers; /* one for each bit of the mask */
    const uint8_t *stack;      /* from the stack pointer up */
    size_t stack_bytes;
    const Architecture *architecture; /* NULL for this machine's */

    /* May be NULL. If a step fails for a caller above the copy, it gets the size that it needed. */
    uint64_t *out_needed_bytes;

    /* The kernel's walk along frame pointers: the sampled address, and then return addresses. */
    const uint64_t *chain;
    size_t chain_length;

    /*
     * May be NULL. Before each frame is visited, it gets the lowest address of that frame on the
     * stack, or 0. For the frames of the chain, that comes from `script`, which may be NULL.
     */
    uint64_t *out_frame_sp;
    const ScriptStack *script;
} UnwindInput;

/* Takes runtime addresses: an interrupted frame's instruction, or the last byte of a call. */
typedef struct UnwindVisitor {
    /*
     * Takes the next frame, innermost first, and returns its rule, which holds until the next call.
     * NULL refuses the frame, as it is in no executable mapping or there is no room, and ends the
     * walk.
     */
    const UnwindRule *(*frame)(void *context, uint64_t address);

    /*
     * May be NULL. When a caller's rule is pending, this gets each stack word that may be a return
     * address, so that one request to the symbolizer serves the rest of the stack. It returns
     * whether to go on. A pending rule in the first frame starts no guessing, as that is common and
     * the callers are mostly known. So a wholly new stack takes two requests.
     */
    bool (*guess)(void *context, uint64_t address);

    void *context;

    /* Whether an address is mapped as code. Without it, no likely frame pointer is followed. */
    bool (*is_code)(void *context, uint64_t address);

    /* May be NULL. Takes a caller whose address is not known, and returns whether to go on. */
    bool (*unknown_frame)(void *context);

    /* May be NULL. Says what the last frame interprets, as bytecode-address.h has it. */
    void (*interprets)(void *context, uint64_t bytecode_address);
} UnwindVisitor;

typedef enum UnwindResult {
    UNWIND_REACHED_ROOT,
    UNWIND_STOPPED_EARLY,
    UNWIND_USED_UP_CHAIN, /* it stopped early, where a longer chain would have gone on */
    UNWIND_NEEDS_RULE,    /* the last frame's rule is pending */
} UnwindResult;

/* Rules must be valid or pending. Whatever they and the stack hold, the walk ends. */
UnwindResult unwind_stack(const UnwindInput *input, const UnwindVisitor *visitor);

/* The script frames of one sample, as plain bytes. BPF programs include this file too. */
#pragma once

#include <stdbool.h>

#include "common/runtime/script-frame.h"

typedef struct ScriptStack {
    uint64_t plan_id; /* of the plan that it was walked by */
    uint16_t frame_count;

    /*
     * The frames are followed by this many words: for each user frame in the sample's chain, the
     * lowest address of that frame on the stack. They may end before the chain does.
     */
    uint16_t frame_sp_count;
    bool is_cut;          /* outer frames are missing, or may be */
    ScriptFrame frames[]; /* innermost first */
} ScriptStack;

/* Whether the thread runs no script. */
static inline bool script_stack_is_empty(const ScriptStack *stack)
{
    return stack->frame_count == 0 && !stack->is_cut;
}

static inline uint64_t script_stack_bytes(const ScriptStack *stack)
{
    return sizeof(*stack) + stack->frame_count * sizeof(ScriptFrame) +
           stack->frame_sp_count * sizeof(uint64_t);
}

/* That of a position among the chain's user frames, or 0. It takes a NULL stack. */
static inline uint64_t script_stack_frame_sp(const ScriptStack *stack, uint64_t position)
{
    if (!stack || position >= stack->frame_sp_count)
        return 0;
    return ((const uint64_t *)&stack->frames[stack->frame_count])[position];
}

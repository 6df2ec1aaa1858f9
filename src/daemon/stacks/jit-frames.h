/*
 * Decides how far the frame pointer is trusted in a process's JIT code. V8, and HotSpot with
 * -XX:+PreserveFramePointer, keep it in every caller. Rules show which runtime a process has.
 */
#pragma once

#include "common/unwind/rule.h"
#include "daemon/processes/processes.h"

typedef enum PointerTrust {
    TRUST_NONE,
    TRUST_WITHOUT_RULE, /* where the code cannot be read or understood */
    TRUST_ALWAYS,       /* so the code is not read */
} PointerTrust;

/* Of the rules that a symbolizer gives, only those of V8's builtins are the bare frame pointer. */
static inline bool rule_is_of_v8_builtin(const UnwindRule *rule)
{
    return rule->kind == UNWIND_FRAME_POINTER;
}

/* Notes what a rule on one of the process's stacks shows of its runtime. */
static inline void jit_frames_learn(JitFrames *frames, const UnwindRule *rule)
{
    if (rule->flags & UNWIND_PRESERVED_FRAME_POINTERS)
        *frames = JIT_FRAMES_PRESERVED;
    else if (rule_is_of_v8_builtin(rule))
        *frames = JIT_FRAMES_OF_V8;
}

/* `may_lack_frame` is for the sampled frame, which can be in a prologue or an epilogue. */
static inline PointerTrust jit_frames_trust(JitFrames frames, bool in_call, bool may_lack_frame)
{
    if (frames == JIT_FRAMES_UNKNOWN)
        return TRUST_NONE;
    if (in_call)
        return TRUST_ALWAYS;
    /* In V8, an address at the top of the stack is far more often a leftover than a prologue's. */
    if (frames == JIT_FRAMES_OF_V8)
        return may_lack_frame ? TRUST_WITHOUT_RULE : TRUST_ALWAYS;
    /* HotSpot's prologues vary more than V8's, so the sampled frame's code is read if it can be. */
    return may_lack_frame ? TRUST_NONE : TRUST_WITHOUT_RULE;
}

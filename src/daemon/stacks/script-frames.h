/*
 * Puts a sample's script frames among its native ones.
 *
 * They become the callers of the native frame that runs them, so that the innermost frame stays
 * what it was. Where a runtime compiles scripts, they replace that frame if it is in JIT code, as
 * it is the same function.
 */
#pragma once

#include "daemon/stacks/resolve.h"

/* Whether there are script frames, and they were walked by the plan of this very image. */
static inline bool script_frames_apply(const ProcessImage *image, const ScriptStack *script)
{
    return script && image->plan && script->plan_id == image->plan->id;
}

/*
 * `stack` and `context->out_addresses` are as stack_resolve() left them. If the script frames are
 * cut, the stack ends with the last of them and is truncated. It never fails.
 */
void script_frames_insert(const UnwindContext *context, const Sample *sample, CallStack *stack);

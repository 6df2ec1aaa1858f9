/* A walk of one thread's script stack, by whichever walker its plan is for: see walker.h. */
#pragma once

#include "common/runtime/php-walker.h"
#include "common/runtime/python-walker.h"
#include "common/runtime/script-stack.h"
#include "common/runtime/v8-walker.h"
#include "common/runtime/walk-plan.h"

/* A step writes one frame more than a stack keeps, to find out whether there is one. */
#define SCRIPT_STACK_ROOM_BYTES                                                                    \
    (sizeof(ScriptStack) + (SCRIPT_STACK_MAX_FRAMES + 1) * sizeof(ScriptFrame))

/* All zeros is the start. */
typedef union ScriptWalk {
    PythonWalk python;
    V8Walk v8;
    PhpWalk php;
} ScriptWalk;

static inline WalkStep walk_step(const WalkPlan *plan, WalkThread *thread, ScriptWalk *walk,
                                 ScriptFrame *out)
{
    switch (plan->kind) {
    case WALK_KIND_PYTHON:
        return python_walk_step(&plan->python, thread, &walk->python, out);
    case WALK_KIND_V8:
        return v8_walk_step(&plan->v8, thread, &walk->v8, out);
    case WALK_KIND_PHP:
        return php_walk_step(&plan->php, thread, &walk->php, out);
    default:
        return WALK_DONE;
    }
}

/* `stack` counts as cut until a step has found its end. */
static inline void walk_start(ScriptWalk *walk, ScriptStack *stack, uint64_t plan_id)
{
    __builtin_memset(walk, 0, sizeof(*walk));
    __builtin_memset(stack, 0, sizeof(*stack));
    stack->plan_id = plan_id;
    stack->is_cut = true;
}

/*
 * Takes a step, and returns whether to take another, up to WALK_MAX_STEPS in all. `stack` gets up
 * to `max_frames`, and needs SCRIPT_STACK_ROOM_BYTES.
 */
static inline bool walk_advance(const WalkPlan *plan, WalkThread *thread, ScriptWalk *walk,
                                ScriptStack *stack, uint32_t max_frames)
{
    uint64_t count = stack->frame_count;
    if (count > SCRIPT_STACK_MAX_FRAMES)
        return false;
    WalkStep step = walk_step(plan, thread, walk, &stack->frames[count]);
    if (step == WALK_DONE)
        stack->is_cut = false;
    if (step != WALK_FRAME || count >= max_frames)
        return step == WALK_NOTHING;
    stack->frame_count++;
    return true;
}

/*
 * One thread's stay in one place off a CPU. Its stack is unwound once, and every pass that finds
 * the thread still there adds to its count.
 *
 * It keeps its stack as runtime addresses, which outlast any table of offsets. In each new window
 * they go through the aggregator again as a sample's chain, along with its script frames, which
 * gives the wait its key there.
 */
#pragma once

#include "daemon/windows/window.h"

/* Samples of a wait that cannot be counted until it has a key in their window. */
typedef struct WaitBacklog {
    Window *window;
    uint32_t second;
    Count count;
} WaitBacklog;

typedef struct Wait {
    unsigned references; /* its thread's, and a pending sample's */
    WaitState state;

    uint64_t window_id; /* in which the next two hold, or 0 */
    WindowEntryKey key;
    bool is_excluded;

    bool has_chain;  /* else the sample at hand is the one that the task sampler took */
    bool lacks_copy; /* the chain is shorter than a new copy of the stack would make it */
    Sample sample;   /* with no registers or stack; its chain and script are those below */
    U64Vec chain;
    Buffer script;
    bool knows_runtime; /* its JIT code was unwound, or is to be, with its runtime's help */
    uint64_t plan_id;   /* the last that its script frames were walked or asked for by, or 0 */
    Buffer on;
    VEC(WaitBacklog) backlog; /* oldest first; each holds its window, as a pending sample does */
    size_t *total_bytes, bytes;
} Wait;

/* `*total_bytes` follows the memory that it holds. NULL without memory. */
Wait *wait_new(size_t *total_bytes);
Wait *wait_ref(Wait *wait); /* these two take NULL */
void wait_unref(Wait *wait);

static inline bool wait_is_pending(const Wait *wait)
{
    return wait->references > 1;
}

/* Makes it another wait. It must not be pending. */
void wait_reset(Wait *wait, const Sample *sample, WaitState state, const char *on);

/* Keeps the addresses of a stack, as stack_resolve() gave them, and the script frames, if any. */
int wait_keep_stack(Wait *wait, const UnwindContext *context, const ScriptStack *script,
                    const CallStack *stack);

/* Completes a sample's key with the wait's state, and makes it the wait's key in `window`. */
int wait_set_key(Wait *wait, Window *window, WindowEntryKey key, bool with_target);

/* Counts samples under its key, which must hold in `window`. Without memory they are lost. */
void wait_count(const Wait *wait, Window *window, uint32_t second, Count count);

/* Adds to the backlog. Without memory the samples are lost. */
void wait_defer(Wait *wait, Window *window, uint32_t second, Count count);

/* Counts the backlog of one window: under its key if that holds there, and else as lost. */
void wait_settle(Wait *wait, const Window *window);

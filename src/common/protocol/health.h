/* What the daemon and its clients share to judge the stacks and names of recent samples. */
#pragma once

enum { HEALTH_MIN_SAMPLES = 50 }; /* a share of fewer says too little */

/* Why a stack ends where it does. */
typedef enum StackEnd {
    STACK_END_ROOT,
    STACK_END_COPY,       /* the copy of the stack is used up, and a larger one may do */
    STACK_END_ANY_COPY,   /* the largest copy would be used up too */
    STACK_END_NO_TABLES,  /* the file has no unwind rule for the address */
    STACK_END_UNREADABLE, /* the file could not be read */
    STACK_END_JIT,        /* generated code keeps no frame pointer */
    STACK_END_32_BIT,     /* in 32-bit code that no table describes */
    STACK_END_LATE_RULE,  /* the sample could not wait for the symbolizer */
    STACK_END_DEPTH,      /* it has as many frames as a stack, or the kernel's chain, holds */
    STACK_END_OTHER,
    STACK_ENDS,
} StackEnd;

/* The value of `cause=` in the reply to `status`. */
static inline const char *stack_end_name(StackEnd end)
{
    static const char *const names[STACK_ENDS] = {
        [STACK_END_ROOT] = "root",
        [STACK_END_COPY] = "stack_size",
        [STACK_END_ANY_COPY] = "beyond_stack_size",
        [STACK_END_NO_TABLES] = "no_unwind_tables",
        [STACK_END_UNREADABLE] = "unreadable",
        [STACK_END_JIT] = "jit",
        [STACK_END_32_BIT] = "32_bit",
        [STACK_END_LATE_RULE] = "late_rules",
        [STACK_END_DEPTH] = "depth",
        [STACK_END_OTHER] = "other",
    };
    return names[end];
}

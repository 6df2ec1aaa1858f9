/*
 * Stack resolution: turns a sample into a stack of module offsets, the kernel's frames first and
 * then the user's. It takes bytes and tables, and makes no system call. What it finds missing, a
 * file to open or an unwind rule, it queues for others to fetch.
 */
#pragma once

#include "common/profile/profile.h"
#include "common/protocol/health.h"
#include "daemon/processes/processes.h"
#include "daemon/settings/recording-options.h"
#include "daemon/stacks/offset-table.h"

enum { STACK_MAX_FRAMES = 1024 }; /* a deeper stack is cut, and marked as truncated */

typedef struct FrameAddresses {
    uint64_t pc; /* the runtime address of its instruction */
    uint64_t sp; /* its lowest address on the user's stack, or 0 if that is not known */
} FrameAddresses;

typedef struct UnwindContext {
    Processes *processes;
    ProcessImage *image;
    Maps *maps, *kernel_code; /* as they were when the sample was taken */
    OffsetTable *offsets;
    CallGraph call_graph;
    uint32_t stack_copy_bytes;
    Reduction reduction;
    FrameAddresses *out_addresses; /* NULL, or gets that of each frame */
} UnwindContext;

typedef struct CallStack {
    uint32_t depth; /* at least 1 */
    bool truncated;
    StackEnd end; /* why it is truncated */
    bool has_user_frames;
    bool needs_rule;                   /* it is truncated because a rule has yet to come */
    uint32_t last_user_frame;          /* with `needs_rule`, the offset that lacks the rule */
    uint32_t frames[STACK_MAX_FRAMES]; /* ids of module offsets, innermost first */
} CallStack;

/* It never fails: without memory for a new offset, the stack ends there or is OFFSET_OVERFLOW. */
void stack_resolve(const UnwindContext *context, const Sample *sample, CallStack *out);

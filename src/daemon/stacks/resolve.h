/* Turns a sample into a stack of sites: the kernel's frames, then the user's. */
#pragma once

#include "common/profile/profile.h"
#include "daemon/processes/processes.h"
#include "daemon/settings/recording-options.h"
#include "daemon/stacks/offset-table.h"

enum { STACK_MAX_FRAMES = 1024 }; /* a deeper stack is cut, and marked */

/* The world in which a sample was taken. */
typedef struct UnwindContext {
    Processes *processes;
    Program *program;
    Maps *maps, *kernel_code; /* as they were then */
    OffsetTable *sites;
    uint32_t beat; /* for JIT code's sites */
    CallGraph call_graph;
    Reduction reduction;
} UnwindContext;

typedef struct CallStack {
    uint32_t depth; /* at least 1 */
    bool truncated;
    bool has_user_frames;
    bool needs_rule; /* it is truncated for want of a rule: */
    uint32_t awaited_site;
    uint32_t sites[STACK_MAX_FRAMES];
} CallStack;

/* It never fails: without memory for a new site, the stack ends there or is OFFSET_OVERFLOW. */
void stack_resolve(const UnwindContext *context, const Sample *sample, CallStack *out);

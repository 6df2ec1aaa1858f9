/* How to step from a frame to its caller, at one address. The symbolizer makes it, the daemon
 * applies it. */
#pragma once

#include "common/base/macro.h"

typedef enum UnwindKind {
    UNWIND_PENDING,       /* not known yet; all zeros is this rule */
    UNWIND_NONE,          /* the file does not say */
    UNWIND_FRAME_POINTER, /* follow the frame pointer, as in JIT code */
    UNWIND_ROOT,          /* the outermost frame */
} UnwindKind;

typedef struct UnwindRule {
    uint8_t kind;
} UnwindRule;

/* Whether a rule that came from the symbolizer is well formed. */
bool unwind_rule_is_valid(const UnwindRule *rule);

/*
 * How to walk the script stacks of one process. The symbolizer makes it, and the daemon applies it.
 * It is plain bytes, and a walk is bounded whatever they are.
 */
#pragma once

#include <stdint.h>

#include "common/runtime/php-plan.h"
#include "common/runtime/python-plan.h"
#include "common/runtime/v8-plan.h"

typedef enum WalkKind {
    WALK_KIND_NONE,   /* the frames are in the copy of the native stack, as HotSpot's are */
    WALK_KIND_PYTHON, /* python-walker.h */
    WALK_KIND_V8,     /* v8-walker.h */
    WALK_KIND_PHP,    /* php-walker.h */
} WalkKind;

typedef struct WalkPlan {
    uint64_t kind;

    /*
     * The runtime addresses of the interpreter's function, or zeros. Each native frame in it runs
     * the frames up to one SCRIPT_FRAME_ENTRY.
     */
    uint64_t interpreter_start, interpreter_end;
    uint64_t cold_start, cold_end; /* the part that the compiler has split off, if a symbol tells */

    union {
        PythonPlan python;
        V8Plan v8;
        PhpPlan php;
    };
} WalkPlan;

/* A plan as the daemon keeps it. Equal plans have equal ids, and none has 0. */
typedef struct ProcessPlan {
    uint64_t id;
    WalkPlan walk;
} ProcessPlan;

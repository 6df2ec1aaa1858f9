/* What the walk hook and the daemon tell each other. */
#pragma once

#include "common/runtime/script-stack.h"
#include "common/runtime/walk-plan.h"

enum {
    PLANS_MAX = 16384,        /* further processes have no script frames on a CPU */
    WALK_FRAME_SPS_MAX = 128, /* a chain's length at the kernel's default limit */
};

typedef struct WalkQuery {
    uint32_t max_frames;
    uint32_t stack_copy_bytes; /* beyond these, native frames' stack pointers are wanted */
    uint32_t wakeup_bytes;     /* with this much in the ring, its reader is woken */
    bool has_chains;
} WalkQuery;

/*
 * A ScriptStack follows it. The hook runs just before the kernel writes the sample, so the event
 * and the head of that event's ring tell the sample from any other.
 */
typedef struct WalkRecord {
    uint64_t event_id; /* of an inherited event, its parent's */
    uint64_t ring_position;
    uint64_t time_ns; /* monotonic */
} WalkRecord;

/* From an instruction, of bytecode or machine code, to its place in the source. */
#pragma once

#include "common/profile/catalog.h"
#include "common/runtime/script-frame.h"
#include "symbolizer/runtimes/node/heap.h"

typedef struct NodeFrame {
    uint64_t shared;  /* the function */
    int32_t position; /* the index in its script's source, or -1 */
} NodeFrame;

/* Innermost first. The last is in the key's own function. */
typedef struct NodeFrames {
    NodeFrame items[INLINED_MAX + 1];
    size_t count;
} NodeFrames;

/* Where the code has gone or cannot be confirmed, that one frame is all, and has no position. */
void node_code_find_frames(const NodeHeap *heap, const ScriptKey *key, NodeFrames *out);

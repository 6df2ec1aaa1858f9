/* From an instruction, of bytecode or machine code, to its place in the source. */
#pragma once

#include "common/profile/catalog.h"
#include "common/runtime/script-frame.h"
#include "symbolizer/runtimes/node/node-heap.h"

typedef struct NodePlace {
    uint64_t shared;  /* the function */
    int32_t position; /* the index in its script's source, or -1 */
} NodePlace;

/* Innermost first. The last is in the key's own function. */
typedef struct NodePlaces {
    NodePlace items[INLINED_MAX + 1];
    size_t count;
} NodePlaces;

/* Where the code has gone or cannot be confirmed, that one place is all, and has no position. */
void node_code_find_places(const NodeHeap *heap, const ScriptKey *key, NodePlaces *out);

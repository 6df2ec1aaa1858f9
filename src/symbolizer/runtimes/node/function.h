/* What a SharedFunctionInfo says of its function. All closures of a function share one. */
#pragma once

#include "symbolizer/runtimes/node/heap.h"

/* Whether the object is a function's, and the one that had this tag when it was sampled. */
bool node_function_has_tag(const NodeHeap *heap, uint64_t shared, uint32_t tag);

/* These give 0 for none. V8 drops the code and bytecode of a function that has not run of late. */
uint64_t node_function_script(const NodeHeap *heap, uint64_t shared);
uint64_t node_function_baseline_code(const NodeHeap *heap, uint64_t shared);
uint64_t node_function_bytecode(const NodeHeap *heap, uint64_t shared);

/* Appends its name, if V8's profiler has one, and gives the index in the source where it starts. */
int node_function_describe(const NodeHeap *heap, uint64_t shared, Buffer *name, int32_t *out_start);

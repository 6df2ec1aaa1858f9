/*
 * The names and lines of a process's scripts. V8 knows places by their index in the source, and
 * seldom has a table of lines. So a source is read once, and only where its lines start is kept.
 */
#pragma once

#include "common/base/map.h"
#include "symbolizer/runtimes/node/heap.h"

typedef struct NodeScript {
    uint64_t id;
    uint32_t length;
    int32_t first_line; /* less 1 */
    Buffer file;        /* a path, or a name such as "node:fs"; empty for eval() */
    bool has_lines;
    U32Vec line_starts; /* of all but the first */
} NodeScript;

/* All zeros is an empty table. */
typedef struct NodeScripts {
    Map by_identity; /* a digest of the address and the id */
    size_t bytes;
} NodeScripts;

void node_scripts_deinit(NodeScripts *scripts);

/* Forgets all scripts if they take too much memory. Until then, those found stay valid. */
void node_scripts_trim(NodeScripts *scripts);

/* Reads a Script, unless it is known. That refreshes the memory, so in a trial it is -EBUSY. */
int node_scripts_find(NodeScripts *scripts, const NodeHeap *heap, uint64_t object,
                      const NodeScript **out);

/* The line of an index in the source, or 0. */
uint32_t node_script_line(const NodeScript *script, int32_t position);

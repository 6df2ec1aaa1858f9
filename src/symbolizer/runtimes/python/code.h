/* What is kept of a code object, which names any of its instructions even after it has gone. */
#pragma once

#include "common/runtime/script-frame.h"
#include "symbolizer/runtimes/python/objects.h"

typedef struct PythonCode {
    uint64_t address;
    uint32_t tag;
    uint32_t first_line;
    uint64_t bytecode_bytes; /* since 3.11 */
    const char *name, *file;
    Cursor lines;
    size_t bytes; /* of this and of what it points to, which are one allocation */
} PythonCode;

/* Reads the key's code object. It is -ENOENT if that is no longer the one that was sampled. */
int python_code_new(PythonCode **out, const PythonHeap *heap, const ListPlan *plan,
                    const ScriptKey *key);

/* The line of a key's position, or 0. */
uint32_t python_code_line(const PythonCode *code, const PythonHeap *heap, uint32_t position);

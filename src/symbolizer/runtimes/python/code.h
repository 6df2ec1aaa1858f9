/* What is kept of a code object, which names any of its instructions even after it has gone. */
#pragma once

#include "common/runtime/script-frame.h"
#include "symbolizer/runtimes/python/objects.h"
#include "symbolizer/runtimes/shared-bytes.h"

typedef struct PythonCode {
    uint64_t address;
    uint32_t tag;
    uint32_t first_line;
    uint64_t bytecode_bytes; /* since 3.11 */
    const char *name, *file;
    Cursor lines;
    SharedBytes *texts; /* which hold those three */
    bool is_confirmed;
} PythonCode;

/* Reads the key's code object. It is -ENOENT if that is no longer the one that was sampled. */
int python_code_new(PythonCode **out, const PythonHeap *heap, const PythonPlan *plan,
                    const ScriptKey *key);
void python_code_free(PythonCode *code);
DEFINE_CLEANUP(PythonCode, python_code_free)

/* Whether it is known to have outlived the reading of its texts. Until then they name nothing. */
bool python_code_confirm(PythonCode *code, const PythonHeap *heap, const PythonPlan *plan,
                         const ScriptKey *key);

/* With its texts, even if others share them. */
size_t python_code_bytes(const PythonCode *code);

/* The line of a key's position, or 0. */
uint32_t python_code_line(const PythonCode *code, const PythonHeap *heap, uint32_t position);

/* Adds what a reader has found to the catalog. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

/* A longer name or path is cut. This bounds what leaves a process's memory with each frame. */
enum { SCRIPT_TEXT_MAX_BYTES = 1024 };

/* Appends a code point as UTF-8. */
void runtime_append_character(Buffer *out, uint32_t code);

/* The texts need not be clean, and the file may be NULL. A line of 0 is not known. */
typedef struct ScriptFunction {
    const char *name;
    const char *file;
    uint32_t first_line;
    uint32_t line; /* of the instruction, or of the call to the function inlined there */
} ScriptFunction;

/*
 * `functions` are the inlined ones, innermost first, and last the one that holds them all. Returns
 * the location, -ENOENT if that last one has no name, or -ENOMEM. An inlined one without a name
 * stays as NAME_UNKNOWN, so that its time does not become its caller's own.
 */
int runtime_add_location(RuntimeCatalog *names, const ScriptFunction *functions, size_t count);

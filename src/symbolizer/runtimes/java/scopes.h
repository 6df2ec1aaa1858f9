/* Which methods, and which of their bytecodes, an instruction of an nmethod was compiled from. */
#pragma once

#include "symbolizer/runtimes/java/code-cache.h"

enum { SCOPES_MAX = INLINED_MAX + 1 };

typedef struct Scope {
    uint64_t method;
    uint32_t bci; /* or BCI_UNKNOWN */
} Scope;

/*
 * Lists the inlined methods, innermost first, and last the nmethod's own. Returns how many, which
 * is at least 1. HotSpot describes only calls and safepoints, so any other instruction has the
 * scopes of the next of those.
 */
size_t scopes_find(const Vm *vm, const Blob *nmethod, uint64_t runtime_address,
                   Scope out[SCOPES_MAX]);

/* Whether a PcDesc is for this very address, as one is for each return address into Java code. */
bool scopes_end_at(const Vm *vm, const Blob *nmethod, uint64_t runtime_address);

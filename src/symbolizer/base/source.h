/* The source positions of an instruction, through any inlined calls. */
#pragma once

#include <string.h>

#include "common/profile/catalog.h"

/* The texts are "" where not known, and last until their file is closed. */
typedef struct SourceFrame {
    const char *name; /* perhaps mangled */
    const char *file;
    uint32_t line;
} SourceFrame;

/* The inlined functions, innermost first, then the function that holds them all. */
typedef struct SourceChain {
    size_t count;
    SourceFrame frames[INLINED_MAX + 1];
} SourceChain;

/* Adds the next frame outwards. In a full chain, the innermost one makes room. */
static inline void source_chain_add(SourceChain *chain, SourceFrame frame)
{
    if (chain->count == ARRAY_LEN(chain->frames))
        memmove(chain->frames, chain->frames + 1, --chain->count * sizeof(frame));
    chain->frames[chain->count++] = frame;
}

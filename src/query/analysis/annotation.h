/* The samples of one function, by source line and by instruction, over many profiles. */
#pragma once

#include "query/analysis/code-index.h"

/* What was sampled there, inlined code included, and what was called from there. */
typedef struct Usage {
    Count own, calls;
} Usage;

/* A source line of the function, or an offset in a body. */
typedef struct Hotspot {
    StringId file;
    uint32_t line;
    StringId inlined; /* the innermost function inlined there, if that is another */
    uint32_t body;    /* these two are 0 for a line */
    uint64_t offset;
    Usage usage;
} Hotspot;

typedef struct Hotspots {
    VEC(Hotspot) list;
    Index index;
} Hotspots;

/* Machine code that holds the function: the function itself, or one into which it was inlined. */
typedef struct Body {
    uint32_t module;
    StringId name, arch;
    uint64_t address, size;
    uint8_t *code; /* NULL if no snapshot stored it */
    Usage usage;
} Body;

typedef struct Annotation {
    const char *function;
    CodeIndex code; /* it holds the strings, and names to suggest */
    StringId event;
    Count total; /* of everything selected */
    Usage usage;
    Usage in_steps; /* the part of `usage` that has no line or offset */
    Hotspots lines, offsets;
    VEC(Body) bodies;
    U32Vec keys;
} Annotation;

void annotation_deinit(Annotation *annotation);

/* The profile must have one event at most. Returns 0 or -ENOMEM. */
int annotation_add(Annotation *annotation, const Profile *profile);

/* Puts lines in the order of file and line, and offsets in that of body and offset. Add no more. */
void annotation_finish(Annotation *annotation);

static inline const char *annotation_text(const Annotation *annotation, StringId id)
{
    return code_index_text(&annotation->code, id);
}

static inline void usage_add(Usage *total, Usage usage)
{
    count_add(&total->own, usage.own);
    count_add(&total->calls, usage.calls);
}

static inline uint64_t usage_weight(Usage usage)
{
    return usage.own.weight + usage.calls.weight;
}

/* The samples of one function, by source line and by instruction, over many profiles. */
#pragma once

#include "query/analysis/code-index.h"

/* What was sampled there, inlined code included, and what was called from there; see own-frame.h.
 */
typedef struct Cost {
    Count own, calls;
} Cost;

/* A source line of the function, or an offset in a body. */
typedef struct Hotspot {
    StringId file;
    uint32_t line;
    StringId inlined; /* the innermost function inlined there, if that is another */
    uint32_t body;    /* these two are 0 for a line */
    uint64_t offset;
    Cost cost;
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
    Cost cost;
} Body;

typedef struct Annotation {
    const char *function;
    bool is_pattern;
    CodeIndex code; /* it holds the strings, and names to suggest */
    StringId event;
    Count total; /* of everything selected */
    Cost cost;
    Cost in_steps; /* the part of `cost` that has no line or offset */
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

static inline void cost_add(Cost *total, Cost cost)
{
    count_add(&total->own, cost.own);
    count_add(&total->calls, cost.calls);
}

static inline uint64_t cost_weight(Cost cost)
{
    return cost.own.weight + cost.calls.weight;
}

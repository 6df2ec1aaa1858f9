/* Brings a pprof file's mappings, functions and locations into the catalog. */
#pragma once

#include "common/base/map.h"
#include "export/readers/pprof-pruning.h"

typedef struct PprofMapping {
    uint32_t module;
    uint64_t start, offset;
} PprofMapping;

typedef struct PprofFunction {
    Symbol symbol; /* but for its module */
    bool is_dropped;
} PprofFunction;

/* What `drop_frames` takes from a stack at a location. */
typedef enum Dropped { DROPPED_NOTHING, DROPPED_CALLEES, DROPPED_WITH_CALLEES } Dropped;

typedef struct PprofLocation {
    uint32_t position; /* in the catalog */
    Dropped dropped;
} PprofLocation;

/* Set `file` and `builder` alone. */
typedef struct PprofCode {
    PprofFile *file;
    Builder *builder;
    PprofPruning pruning;
    VEC(PprofMapping) mappings;
    VEC(PprofFunction) functions;
    VEC(PprofLocation) locations;
    Map mapping_ids, function_ids, location_ids; /* to positions in those, plus one */
    U32Vec frames;
} PprofCode;

void pprof_code_deinit(PprofCode *code);

int pprof_code_read(PprofCode *code);

/* Returns a sample's stack, without the frames that the file asks to have dropped. */
int pprof_code_add_stack(PprofCode *code, const Pprof__Sample *sample, bool truncated);

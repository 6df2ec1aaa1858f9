/* A profile's samples, summed and put in the order in which opreport's XML lists them. */
#pragma once

#include "common/profile/profile.h"

typedef enum CellKind { CELL_CALLER, CELL_CALLEE, CELL_OWN } CellKind;

/* Ordered by these fields, in turn. */
typedef struct CellKey {
    uint32_t group;  /* a binary or a process, ranked by samples */
    uint32_t thread; /* 0 where the groups are binaries */
    uint32_t module; /* 0 for the binary itself, else the module's position plus one */
    uint32_t symbol;
    uint32_t kind;
    uint32_t other;    /* the caller or callee, or the location that was sampled */
    uint32_t class_id; /* stands for an event and a CPU */
} CellKey;

typedef struct Cell {
    CellKey key;
    uint64_t samples;
    uint64_t symbol_samples; /* the heavier symbols of a module come first */
} Cell;

/* Cells that follow one another. */
typedef struct CellRange {
    const Cell *first, *end;
} CellRange;

typedef struct Cells {
    VEC(Cell) list;
    U32Vec group_processes; /* by group: a process that belongs to it */
    uint32_t cpu_count;     /* 0 unless all samples are kept apart by CPU */
    uint32_t class_count;   /* a class is `event * MAX(cpu_count, 1) + cpu` */
} Cells;

/* The flags are those of OpreportOptions. Returns 0, -ENOMEM, or -ENODATA if there is no sample. */
int cells_build(Cells *cells, const Profile *profile, bool by_process, bool call_graph);
void cells_deinit(Cells *cells);

/* The name of the binary that a process runs. */
const char *cells_binary_name(const Profile *profile, const Process *process);

/* Takes the first cells off `rest` that agree in their keys' first `key_bytes`. */
bool cells_take_run(CellRange *rest, size_t key_bytes, CellRange *run);

/* Visits each run of cells that agree up to and including `field`. */
#define CELLS_FOREACH(run, range, field)                                                           \
    for (CellRange run, run##_rest = (range);                                                      \
         cells_take_run(&run##_rest, offsetof(CellKey, field) + sizeof(uint32_t), &run);)

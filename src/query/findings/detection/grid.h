/*
 * Divides a host's observed time into cells of one length. Time that was not observed has no cell,
 * so the cells on both sides of a pause are neighbours.
 */
#pragma once

#include "query/findings/series/series.h"

enum { GRID_CELLS_MAX = 1 << 20 }; /* 12 days of seconds; a grid has only the last so many */

typedef struct Cell {
    uint64_t start_ns;
    double seconds; /* that were observed */
} Cell;

/* The time that is judged, and the time that it is compared with. */
typedef struct Scope {
    Span judged;
    Span baseline; /* or zeros. Where the two overlap, it is the baseline */
} Scope;

typedef struct Grid {
    uint32_t step;         /* the cells' length in seconds */
    VEC(Cell) cells;       /* those of the baseline and then the others, each oldest first */
    size_t baseline_count; /* how many the first are */
} Grid;

void grid_deinit(Grid *grid);

/*
 * Fills a grid that is all zeros. Time that is known less finely than `step` is left out, unless it
 * is the baseline's. Returns 0 or -ENOMEM.
 */
int grid_make(const Series *observed, Scope scope, uint32_t step, Grid *grid);

/* Writes a series' rate in each cell. */
void grid_fill(const Grid *grid, const Series *series, double *rates);

/* From the start of one cell to the end of the one before `end`. */
Span grid_span(const Grid *grid, size_t first, size_t end);

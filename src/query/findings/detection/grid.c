#include "query/findings/detection/grid.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/sort.h"

enum { BASELINE_CELLS_MAX = 1 << 15 }; /* its last 9 hours of seconds say enough about them */

/* A few samples in a sliver of a cell would make a false peak. */
#define OBSERVED_MIN_SHARE 0.5

void grid_deinit(Grid *grid)
{
    VEC_DEINIT(&grid->cells);
}

static uint64_t step_ns(const Grid *grid)
{
    return grid->step * NS_PER_S;
}

Span grid_span(const Grid *grid, size_t first, size_t end)
{
    return (Span){grid->cells.items[first].start_ns,
                  grid->cells.items[end - 1].start_ns + step_ns(grid)};
}

/* Adds the amounts of the points of at most `step` to the cells from `first` up to `end`. */
static void spread(const Grid *grid, size_t first, size_t end, const Series *series, uint32_t step,
                   double *amounts)
{
    const Cell *cells = grid->cells.items;
    VEC_FOREACH (point, &series->points) {
        if (point->step > step)
            continue;
        size_t cell = first + PARTITION_POINT(i, end - first,
                                              cells[first + i].start_ns + step_ns(grid) <=
                                                  point->span.start_ns);
        for (; cell < end && cells[cell].start_ns < point->span.end_ns; cell++)
            amounts[cell] += point_amount_within(point, grid_span(grid, cell, cell + 1));
    }
}

static void sum_cells(const Grid *grid, const Series *series, double *amounts)
{
    memset(amounts, 0, grid->cells.count * sizeof(*amounts));
    if (grid->baseline_count > 0)
        spread(grid, 0, grid->baseline_count, series, UINT32_MAX, amounts);
    spread(grid, grid->baseline_count, grid->cells.count, series, grid->step, amounts);
}

void grid_fill(const Grid *grid, const Series *series, double *rates)
{
    sum_cells(grid, series, rates);
    for (size_t i = 0; i < grid->cells.count; i++)
        rates[i] /= grid->cells.items[i].seconds;
}

/* Appends the last `limit` cells that touch observed time in `within`, but none in `without`. */
static int add_cells(Grid *grid, const Series *observed, uint32_t step, Span within, Span without,
                     size_t limit)
{
    AUTO_VEC SpanList spans = {0};
    VEC_FOREACH (point, &observed->points) {
        Span span = span_overlap(point->span, within);
        if (point->step <= step && span_duration_ns(span) > 0)
            TRY(span_list_add(&spans,
                              (Span){span.start_ns - span.start_ns % step_ns(grid), span.end_ns}));
    }
    uint64_t extra = 0;
    VEC_FOREACH (span, &spans)
        extra += (span_duration_ns(*span) - 1) / step_ns(grid) + 1;
    extra -= MIN(extra, limit);
    VEC_FOREACH (span, &spans) {
        uint64_t skipped = MIN(extra, (span_duration_ns(*span) - 1) / step_ns(grid) + 1);
        extra -= skipped;
        for (uint64_t ns = span->start_ns + skipped * step_ns(grid); ns < span->end_ns;
             ns += step_ns(grid))
            if (!spans_overlap((Span){ns, ns + step_ns(grid)}, without))
                TRY(VEC_PUSH(&grid->cells, (Cell){.start_ns = ns}));
    }
    return 0;
}

static int keep_observed_cells(Grid *grid, const Series *observed)
{
    AUTO_FREE double *seconds = TRY_ALLOC(calloc(grid->cells.count + 1, sizeof(*seconds)));
    sum_cells(grid, observed, seconds);
    size_t kept = 0, baseline_kept = 0;
    for (size_t i = 0; i < grid->cells.count; i++) {
        bool of_baseline = i < grid->baseline_count;
        if (seconds[i] < OBSERVED_MIN_SHARE * (of_baseline ? 1 : grid->step))
            continue;
        grid->cells.items[kept++] = (Cell){grid->cells.items[i].start_ns, seconds[i]};
        baseline_kept += of_baseline;
    }
    grid->cells.count = kept;
    grid->baseline_count = baseline_kept;
    return 0;
}

int grid_make(const Series *observed, Scope scope, uint32_t step, Grid *grid)
{
    grid->step = step;
    TRY(add_cells(grid, observed, UINT32_MAX, scope.baseline, (Span){0}, BASELINE_CELLS_MAX));
    grid->baseline_count = grid->cells.count;
    TRY(add_cells(grid, observed, step, scope.judged, scope.baseline, GRID_CELLS_MAX));
    return keep_observed_cells(grid, observed);
}

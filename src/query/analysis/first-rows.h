/* Reads only as much of the history's sums as the first rows of a ranking need. */
#pragma once

#include "query/analysis/ranking.h"
#include "query/analysis/resources.h"
#include "query/selection/read.h"

typedef struct FirstRows {
    bool cumulative;
    size_t limit; /* or 0 for all */
} FirstRows;

/*
 * Ranks a selection by symbol into `*out`, which is NULL at first, and fills an empty coverage and
 * table of resources. The rows that ranking_sort() gives for the same order and limit are exact,
 * and the others may not be. It may read several times, and returns as selection_read() does.
 */
int first_rows_read(const Selection *selection, FirstRows rows, ReadObserver *observer,
                    Ranking **out, ResourceTable *resources, Coverage *coverage, Error *error);

/* Merges a selection of any length, in limited memory. */
#pragma once

#include "export/formats/bounded-merge.h"
#include "query/selection/read.h"

/*
 * Fills and finishes a merge that is all zeros, so that it and an export of it take about
 * `memory_max_bytes`. Nothing is thinned if it fits, or if that is 0. Otherwise all of it becomes
 * steps. Returns as selection_read().
 */
int selection_load_within(const Selection *selection, uint64_t memory_max_bytes,
                          ReadObserver *observer, BoundedMerge *merge, Coverage *coverage,
                          Error *error);

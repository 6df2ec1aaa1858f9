/*
 * The lineage of a window's processes. Much of it is learnt after a process's first sample, so each
 * flush writes what has changed.
 */
#pragma once

#include "daemon/processes/lineage-tracker.h"

typedef struct SpooledLineage {
    uint64_t image_id;
    ImageLineage *lineage;
    uint64_t revision; /* the one that the spool has, or 0 */
} SpooledLineage;

typedef VEC(SpooledLineage) WindowLineage;

void window_lineage_deinit(WindowLineage *list);

/* Call it when a process enters the window. */
int window_lineage_add(WindowLineage *list, const ProcessImage *image);

/* Appends records to a chunk's definitions. Those that find no memory wait for the next call. */
void window_lineage_write(WindowLineage *list, LineageTracker *tracker, Buffer *definitions);

/* Reads the samples of a selection, profile by profile. */
#pragma once

#include "query/selection/coverage.h"
#include "query/selection/file-list.h"

/*
 * Gets the selected part of one file or part of the history, as a profile whose sums hold. If only
 * some of its samples are selected, their CpuCount may have CPU_ANY for a number. The handler may
 * change the profile or TAKE() it. A negative errno ends the reading.
 */
typedef int ProfileHandler(void *context, const char *path, Profile *profile);

/*
 * Reads on all cores, and calls the handler on the calling thread, oldest first. A window counts
 * once, however often it was named or copied, and wherever it is kept: see plan.h. A damaged file
 * is reported to the observer, counted in `coverage` and skipped. If no snapshot matches, it
 * returns -ENODATA with a sentence that says which spans exist. It returns -ERESTART if what was
 * still to be read has meanwhile been coarsened, erased or pruned: ask again from the start.
 */
int selection_read(const Selection *selection, ReadObserver *observer, ProfileHandler *handler,
                   void *context, Coverage *coverage, Error *error);

/* The same, merged into an empty profile. Its seconds count from the earliest start. */
int selection_load(const Selection *selection, ReadObserver *observer, Profile *profile,
                   Coverage *coverage, Error *error);

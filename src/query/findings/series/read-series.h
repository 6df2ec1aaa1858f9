/*
 * Reads a span into series, in no more detail than there is time for.
 *
 * A few hours are read to the second. Of a longer span it reads the history's smallest sums and its
 * steps, and then to the second only the slots that stand out most, up to a fixed amount of work.
 */
#pragma once

#include "query/findings/series/series.h"
#include "query/selection/read.h"

/*
 * Adds to `set`, and to `summed_ns` the time that it knows by sums alone. It fails as
 * selection_read() does.
 */
int read_series(const Selection *selection, ReadObserver *observer, SeriesSet *set,
                Coverage *coverage, uint64_t *summed_ns, Error *error);

/*
 * Reads a part of what read_series() read. That it holds nothing is no failure, and damage is not
 * reported again.
 */
int read_part_again(const Selection *selection, Span span, ProfileHandler *handler, void *context,
                    Error *error);

/* A piece as both Pyroscope and Parca take it: labels, and a pprof file that they call raw. */
#pragma once

#include "cli/verbs/push/batch.h"
#include "cli/verbs/push/requests.pb-c.h"

/* It points into itself and into the piece's labels, so it must not be moved. */
typedef struct RawSeries {
    Store__Label labels[SERIES_LABELS_MAX];
    Store__Label *label_pointers[SERIES_LABELS_MAX];
    size_t label_count;
    Store__RawProfile profile;
    Buffer pprof;
} RawSeries;

/* Fills what is all zeros. Returns 0 or a negative errno. */
int raw_series_init(RawSeries *raw, const Piece *piece);
void raw_series_deinit(RawSeries *raw);

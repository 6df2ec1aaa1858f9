/* Erases a span of time from the snapshots and spools. Each goes whole, if it touches the span. */
#pragma once

#include "common/base/span.h"
#include "daemon/archive/spools.h"
#include "daemon/archive/store.h"

typedef struct Erasure {
    Span span;
    Spools spools;
    uint64_t last_sequence; /* later spools belong to windows that have not ended */

    Span erased;        /* from the first file's start to the last one's end; or all zeros */
    uint64_t snapshots; /* how many */
    U64Vec sequences;   /* of the spools */
} Erasure;

static inline bool erasure_is_asked_for(const Erasure *erasure)
{
    return erasure->span.end_ns > 0;
}

void erasure_deinit(Erasure *erasure);

/* Blocks until the files are gone for good. The results also tell how far a failed one came. */
int erasure_run(Erasure *erasure, SnapshotStore *store, Error *error);

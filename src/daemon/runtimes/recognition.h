/*
 * Finds out which mapped files are a runtime's. A large file is asked about as soon as it is open,
 * so that a short script is not missed, and any other once it has been sampled. Under a filter,
 * all wait for a sample.
 */
#pragma once

#include "daemon/settings/recording-options.h"
#include "daemon/stacks/symbolizer-client.h"

/* Set the first two fields. */
typedef struct Recognition {
    const RecordingOptions *options;
    SymbolizerClient *symbolizers;
    uint64_t next_search_ns;
    bool has_found; /* set when a file turns out to be a runtime's; the reader clears it */
} Recognition;

/* Call it in each round. */
void recognition_advance(Recognition *recognition);

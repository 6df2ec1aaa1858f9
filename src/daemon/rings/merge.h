/*
 * Merges rings by time.
 *
 * A mapping and its samples can lie in different rings, and a ring can receive a record while
 * another is being read. But the kernel has published a record before the call that caused it
 * returns. So a round reads the clock first, as its horizon, and the rings' heads after that. It
 * then sees every record that a sample up to the horizon depends on. Later records stay in their
 * rings for the next round, and nothing is copied.
 */
#pragma once

#include "daemon/rings/ring.h"

typedef struct RingMerge {
    Ring **heap; /* the rings with a record that is due, the oldest on top */
    size_t count;
    uint64_t horizon_ns;
    bool top_is_taken;
    uint64_t scratch[RECORD_MAX_BYTES / sizeof(uint64_t)]; /* for a record that wraps around */
} RingMerge;

/* Starts a pass over the records up to `horizon_ns`. It allocates nothing, and shuffles `rings`. */
void ring_merge_init(RingMerge *merge, Ring **rings, size_t count, uint64_t horizon_ns);

/* Returns the oldest record and its ring, or NULL. The record holds until the next call. */
const struct perf_event_header *ring_merge_next(RingMerge *merge, Ring **out_ring);

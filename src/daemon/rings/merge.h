/*
 * Merges rings by time.
 *
 * A mapping and its samples can lie in different rings, and a ring can receive a record while
 * another is being read. But the kernel has published a record before the call that caused it
 * returns. So if the horizon is read from the clock first, and the rings' heads after it, then all
 * that any record up to the horizon depends on is in sight. Younger records stay behind, in place,
 * for the next round, and nothing is copied.
 */
#pragma once

#include "daemon/rings/ring.h"

/* `record` holds until the handler returns. */
typedef void RecordHandler(void *context, Ring *ring, const struct perf_event_header *record);

/*
 * Hands over the records up to `horizon_ns`, oldest first. It allocates nothing, and shuffles
 * `rings`.
 */
void merge_rings(Ring **rings, size_t count, uint64_t horizon_ns, RecordHandler *handle,
                 void *context);

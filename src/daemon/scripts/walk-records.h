/* The walk hook's records, from their draining until their samples have been read. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/index.h"
#include "daemon/rings/ring.h"
#include "daemon/scripts/walk-record.h"

/* All zeros is none. */
typedef struct WalkRecords {
    Buffer bytes; /* each with its stack, as the hook wrote them */
    Index index;  /* of their offsets, by their positions in the perf rings */
} WalkRecords;

void walk_records_deinit(WalkRecords *records);

/* Drops those from before `time_ns`, and indexes the rest. Call it after appending to `bytes`. */
void walk_records_renew(WalkRecords *records, uint64_t time_ns);

/* The stack of the sample at the ring's tail, or NULL. */
const ScriptStack *walk_records_find(const WalkRecords *records, const Ring *ring);

/*
 * Which snapshots to delete. It never reads the clock: a snapshot's age is the time that the ones
 * after it cover. So neither a jump of the clock nor a month switched off erases anything.
 */
#pragma once

#include "common/spool/snapshot-name.h"
#include "daemon/settings/settings.h"

typedef struct StoredSnapshot {
    SnapshotName name;
    uint64_t bytes;
} StoredSnapshot;

typedef VEC(StoredSnapshot) StoredSnapshots;

typedef struct DiskSpace {
    uint64_t total_bytes, free_bytes;
    uint64_t added_bytes; /* by the snapshot that was just written */
} DiskSpace;

/* Of the disk that holds `fd`, or all zeros if it does not tell. It blocks. */
DiskSpace retention_measure_disk(int fd);

/*
 * Returns how many of the first of `stored`, which is oldest first, must go; never the last. On a
 * disk that is short of space the archive stops growing, but does not shrink: another program that
 * fills the disk must not erase the history that would show it.
 */
size_t retention_count_expired(const Retention *retention, const StoredSnapshot *stored,
                               size_t count, DiskSpace disk);

/*
 * The snapshots on the disk. Calls block, and come from one thread at a time.
 *
 * A spool becomes a snapshot in steps, after any of which the daemon may die: its number is noted,
 * the snapshot appears whole, and the spool is removed. A spool whose snapshot exists is only
 * removed, so no sample is counted twice.
 */
#pragma once

#include "daemon/archive/folders.h"
#include "daemon/archive/retention.h"

typedef struct SnapshotStore SnapshotStore;

typedef struct SnapshotStats {
    uint64_t count, bytes;
    uint64_t seconds;            /* that they cover */
    uint64_t renewals;           /* how often folders were made or opened again */
    SnapshotName oldest, newest; /* if there are any */
} SnapshotStats;

/* Takes what `folders` holds. Gives the sequences of the spools left over, in order. */
int store_new(SnapshotStore **out, Folders *folders, U64Vec *out_spools, Error *error);
void store_free(SnapshotStore *store);

/* These never change, and any thread may use them. */
const Folders *store_folders(const SnapshotStore *store);

/* The highest number that any snapshot or spool has had. */
uint64_t store_last_sequence(const SnapshotStore *store);
SnapshotStats store_stats(const SnapshotStore *store);

/* See folders_renew(). */
int store_renew_folders(SnapshotStore *store, Error *error);

/*
 * Makes a snapshot of a spool, and removes SEQUENCE.spool. It returns -ENODATA for a spool with
 * nothing in it, which is removed too, and -EBADMSG for one of no use, which is set aside. After
 * other failures, those of exporter_run() among them, the spool stays. `out_columns_fd` is as
 * for that function, and may be set after a failure too.
 */
int store_add(SnapshotStore *store, uint64_t sequence, int spool_fd, int cancel_fd, FileName *out,
              int *out_columns_fd, Error *error);

/* Lists the files with a snapshot's name, of any host and without their sizes, by sequence. */
int store_list(const Folders *folders, StoredSnapshots *out);

/* For one who removes snapshots by itself. */
void store_rescan_soon(SnapshotStore *store);

/* On a disk that is short of space it empties the symbolizers' cache too. Logs its failures. */
void store_prune(SnapshotStore *store, const Retention *retention);

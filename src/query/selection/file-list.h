/* Finds the snapshot files of a selection. All zeros is an empty inventory. */
#pragma once

#include "query/selection/selection.h"

typedef struct SnapshotFile {
    char *path;
    Span span; /* as its name gives it, in whole seconds; zeros if the name is not the daemon's */
    uint64_t size_bytes;
    uint64_t device, inode;
    uint64_t sequence; /* likewise from the name, or 0 */
    bool in_folder;    /* it was found by a search, so it may be pruned before it is opened */
} SnapshotFile;

typedef struct Inventory {
    VEC(SnapshotFile) files; /* those that may lie in the selected span, oldest first, each once */
    SpanList passed_over;    /* of those whose names lie outside it */
    Buffer searched;         /* the paths, for a message */
    TextList unreadable;     /* folders that could not be searched; each has been logged */
} Inventory;

void inventory_deinit(Inventory *inventory);

/* Opens no file. A path that does not exist is a failure, and an empty folder is not. */
int inventory_take(const Selection *selection, Inventory *inventory, Error *error);

/* Returns a descriptor. The path `-` is standard input. The sentence does not name the file. */
int snapshot_file_open(const SnapshotFile *file, Error *error);

/* Finds the snapshot files of a selection. All zeros is an empty inventory. */
#pragma once

#include "cli/query/selection.h"

typedef struct SnapshotFile {
    char *path;
    Span span; /* as its name gives it, in whole seconds; zeros if the name is not the daemon's */
    uint64_t size_bytes;
    uint64_t device, inode;
} SnapshotFile;

typedef struct Inventory {
    VEC(SnapshotFile) files; /* those that may lie in the selected span, oldest first, each once */
    SpanList passed_over;    /* of those whose names lie outside it */
    TextList unreadable;     /* folders that could not be searched; each has been logged */
} Inventory;

void inventory_deinit(Inventory *inventory);

/* Opens no file. A path that does not exist is a failure, and an empty folder is not. */
int inventory_take(const Selection *selection, Inventory *inventory, Error *error);

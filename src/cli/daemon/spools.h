/* The daemon's windows that are not snapshots yet, up to the last two or three seconds. */
#pragma once

#include "cli/daemon/client.h"
#include "common/spool/snapshot-name.h"

typedef struct DaemonSpool {
    int fd; /* read-only, for spool_load(); it may still grow */

    /* Its snapshot will have this host, sequence and start, and this end or a later one. */
    SnapshotName name;
} DaemonSpool;

typedef VEC(DaemonSpool) DaemonSpools;

void daemon_spools_deinit(DaemonSpools *spools);

/*
 * Appends them, oldest first, without those that are empty or unreadable. A daemon that is older
 * than this request has none.
 *
 * A window goes from spool to snapshot to history, so look in that order and none is missed. One
 * that ends meanwhile is found twice: leave out a spool whose host, sequence and start turn up
 * again.
 */
int daemon_spools_fetch(Client *client, DaemonSpools *out, Error *error);

/*
 * The state folder.
 *
 *     snapshots/   the XML, for the daemon's user and group
 *     history/     for the same readers; only the history's worker looks inside
 *     spool/       windows that are under way or wait to be exported
 *     damaged/     the latest files that could not be read
 *     archive      see state.h
 *     lock         held by the one daemon that uses the folder
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

typedef struct Folders {
    char *path; /* absolute */
    int state_fd, snapshots_fd, spool_fd, lock_fd;
    mode_t snapshot_mode;
    gid_t group; /* that reads the snapshots, or -1 */
} Folders;

#define FOLDERS_CLOSED                                                                             \
    ((Folders){.state_fd = -1, .snapshots_fd = -1, .spool_fd = -1, .lock_fd = -1})

void folders_deinit(Folders *folders);

/*
 * Makes what is missing, takes the lock, and opens the snapshots to `group` alone, or to no group
 * for -1. A folder that another daemon uses is -EBUSY.
 */
int folders_open(Folders *folders, const char *path, gid_t group, Error *error);

/*
 * Makes or opens again each folder that was removed, moved away or replaced. The descriptors keep
 * their numbers, so other threads that use them follow. Returns 1 if anything had changed.
 */
int folders_renew(const Folders *folders, Error *error);

/* Returns history/. Unless `out_made` is NULL, it makes one that is missing, and says so there. */
int folders_open_history(const Folders *folders, bool *out_made);

/* Moves a file to damaged/, and logs its new name and `cause`. */
void folders_set_aside(const Folders *folders, int dir_fd, const char *name, const char *cause);

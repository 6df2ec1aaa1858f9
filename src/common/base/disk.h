/* Files that appear whole or not at all, and other chores on the disk. All of them may block. */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

/* Like `mkdir -p`, with exactly `mode` for the last folder. Returns 1 if it made that one. */
int disk_make_folders(const char *path, mode_t mode);

/* Returns a descriptor that holds the lock, or -EWOULDBLOCK if another process keeps it. */
int disk_lock(int dir_fd, const char *path);

/* Whether `path` leads to the file that `fd` has open, by no link at its end. */
bool disk_is_same_file(int dir_fd, const char *path, int fd);

/* Appends the names in a folder, in no order. */
int disk_list(int dir_fd, TextList *out);

/* Makes a file's bytes, or a folder's names, survive a power cut. */
int disk_sync(const char *path);
int disk_sync_parent(const char *path);

/* Puts `content` in place of what `path` held, by way of PATH.new. */
int disk_replace(int dir_fd, const char *path, const Buffer *content, mode_t mode, bool durable);

/* Copies all of `content_fd` to a new file that survives a power cut. It overwrites nothing. */
int disk_publish(int dir_fd, const char *name, int content_fd, mode_t mode);

#define KEEP_FREE_AUTOMATIC UINT64_MAX /* 5% of the disk, and at most 1 GB */

/* What KeepFree= means on a disk of that size. */
static inline uint64_t disk_bytes_to_keep_free(uint64_t setting, uint64_t total_bytes)
{
    return setting == KEEP_FREE_AUTOMATIC ? MIN(total_bytes / 20, 1024 * MIB) : setting;
}

/* Words to put before the remedy for a path that failed with `code`. Usually "". */
static inline const char *disk_hint(int code)
{
    return code == -EROFS ? "under systemd, add its folder to ReadWritePaths=, or " : "";
}

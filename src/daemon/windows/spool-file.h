/*
 * Writes a window's spool, on a thread of its own, as a disk may take any time. When the disk
 * fails, the spool moves to memory and goes on there.
 */
#pragma once

#include "common/base/buffer.h"
#include "daemon/jobs/pool.h"

typedef struct SpoolFile SpoolFile;

/* The first write creates the file. `dir_fd` is borrowed; with -1 the spool is in memory. */
int spool_file_new(SpoolFile **out, int dir_fd, uint64_t sequence);
void spool_file_unref(SpoolFile *file); /* takes NULL */

/* On success it takes over the bytes. `pool` has one thread. The `last` write wakes its mailbox. */
int spool_file_append(SpoolFile *file, Pool *pool, Buffer *bytes, bool last);

/* Drops the writes that still wait, and has the file removed once the disk answers again. */
void spool_file_abandon(SpoolFile *file, Pool *pool);

/* Whether the last write is over. Only then may the two calls below be made. */
bool spool_file_is_closed(const SpoolFile *file);

/* Whether a write to the disk failed. */
bool spool_file_write_failed(const SpoolFile *file);

/* The whole spool, or -1 if there was no room for it anywhere. The caller may take it over. */
int *spool_file_fd(SpoolFile *file);

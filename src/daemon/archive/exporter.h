/*
 * Runs the unprivileged exporter. The calls block, for a bounded time. The first two return a file
 * in memory, to be read from its start. All may give -EBADMSG for input that is of no use, -ECHILD
 * if the exporter kept crashing or hung, or another failure. `cancel_fd` turning readable gives
 * -ECANCELED; it may be -1.
 */
#pragma once

#include "common/base/error.h"

/*
 * Turns a spool into XML. Unless `out_columns_fd` is NULL, that gets the same window as columns for
 * the history, or is left alone if they could not be made.
 */
int exporter_run(int spool_fd, bool gzip, int cancel_fd, int *out_columns_fd, Error *error);

/* Turns a snapshot into such columns, at a low priority. */
int exporter_run_on_snapshot(int snapshot_fd, int cancel_fd, Error *error);

/* Reads when a snapshot ends, which its name gives only in whole seconds. Returns 0 or a failure.
 */
int exporter_read_end(int snapshot_fd, uint64_t *out_end_ns, Error *error);

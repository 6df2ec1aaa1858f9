/* Turns a spool into XML, by way of the unprivileged exporter. */
#pragma once

#include "common/base/error.h"

/*
 * Blocks, for a bounded time. Returns a file in memory, to be read from its start; or -EBADMSG for
 * a spool that is of no use, -ECHILD if the exporter kept crashing or hung, or another failure.
 * `cancel_fd` turning readable gives -ECANCELED; it may be -1.
 */
int exporter_run(int spool_fd, bool gzip, int cancel_fd, Error *error);

/*
 * Opens the files that a symbolizer needs.
 *
 * Neither the symbolizer nor the file that names a path is trusted, and the daemon must not become
 * a confused deputy. So such a path is resolved inside the process's root, with the rights of its
 * user, and must lead to a regular file outside the kernel's file systems. Each open runs on a
 * thread of its own, which can drop its rights and can hang.
 */
#pragma once

#include "common/base/text.h"
#include "common/worker/message.h"
#include "daemon/processes/pinned-file.h"
#include "daemon/symbolization/timed-call.h"

enum { STALL_TIMEOUT_MS = 3000 }; /* after which a file system counts as stalled */

/* Set `cancel_fd` and fill `debug_directories`. */
typedef struct Broker {
    TextList debug_directories;
    int cancel_fd;
    char *cache_folder; /* or NULL; the broker frees it */
    uint64_t bytes_until_pruning;
    Author author; /* of the pinned file and of those given so far for this request */
    TimedCalls calls;
} Broker;

void broker_deinit(Broker *broker);

/* Whether the body of a NEED_FILE is to be served from a process's scripts. */
bool broker_needs_runtime_file(const Buffer *need);

/* Answers the body of a NEED_FILE with a GIVE_FILE. A failed open is sent, not returned. */
int broker_serve(Broker *broker, PinnedFile *pinned, const Buffer *need, const MessageSocket *peer);

/*
 * Carries out a STORE_RECORDS, and takes its body. `writer` is the author of all that the
 * symbolizer has ever read. Only a malformed message is a failure.
 */
int broker_store(Broker *broker, const PinnedFile *pinned, Author writer, Buffer *body);

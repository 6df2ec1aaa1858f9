/*
 * Opens the files that a symbolizer needs. Its requests are not trusted, and neither are the files
 * that prompt them, so this is where the daemon refuses to be anybody's deputy.
 */
#pragma once

#include "common/base/text.h"
#include "common/worker/message.h"
#include "daemon/processes/pinned-file.h"
#include "daemon/symbolization/timed-open.h"

enum { OPEN_TIMEOUT_MS = 3000 }; /* after which a file system counts as stalled */

/* Set `cancel_fd`, and fill `debug_directories`. */
typedef struct Broker {
    TextList debug_directories;
    int cancel_fd;
    TimedOpens opens;
} Broker;

void broker_deinit(Broker *broker);

/* Answers the body of a NEED_FILE with a GIVE_FILE. Fails only if the conversation is broken. */
int broker_serve(Broker *broker, PinnedFile *pinned, const Buffer *need, const MessageSocket *peer);

/* One symbolizer process, and the watch that is kept on it while it works on a request. */
#pragma once

#include "common/worker/symbolizer-protocol.h"
#include "daemon/jobs/worker.h"
#include "daemon/symbolization/broker.h"

/* All zeros is a session with no process. */
typedef struct Session {
    Worker worker;
    MessageSocket peer;
    int cancel_fd;
    uint64_t deadline_ns, cpu_deadline_ns;
    uint64_t last_cpu_ns, last_progress_ns;
} Session;

static inline bool session_is_open(const Session *session)
{
    return session->worker.pid != 0;
}

/* The session must stay where it is. A readable `cancel_fd` fails its calls with -ECANCELED. */
int session_open(Session *session, int cancel_fd, Error *error);
void session_close(Session *session);

/* Sends a message that has no answer. After a failure, the session must be closed. */
int session_tell(Session *session, MessageType type, const Buffer *body);

/*
 * Replaces the request in `body` by the reply, and returns ANSWER or REFUSAL. After a failure, the
 * session must be closed: -ETIMEDOUT says that the process stalled, -ETIME that it worked too long.
 */
int session_ask(Session *session, MessageType type, Buffer *body, Broker *broker,
                PinnedFile *pinned);

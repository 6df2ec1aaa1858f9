/*
 * One client. Private to this folder.
 *
 * A connection does one thing at a time: it reads a line, has it handled, and sends the whole reply
 * before it reads on. So it costs at most one request and one reply, whatever the client does.
 */
#pragma once

#include "daemon/control/server.h"

typedef struct Handle {
    const HandleKind *kind;
    void *object;
    int id;
} Handle;

struct Connection {
    Server *server;
    sd_event_source *source;
    int fd;
    Peer peer;
    uint64_t active_ns; /* when it connected, or last made a request */

    Buffer input;
    bool input_ended;
    Request *request; /* under way */
    Buffer output;
    size_t sent_bytes;
    int output_fd; /* goes with the first byte of `output` */

    VEC(Handle) handles;
};

struct Server {
    ServerPlan plan;
    Access access;
    sd_event_source *listener;
    VEC(Connection *) connections;
    size_t descriptor_limit;
    int last_id;
};

/* Takes over `fd` only on success. */
int connection_new(Server *server, int fd, Peer peer);
void connection_free(Connection *connection);

/* Sends what has been put in `output`, and goes on to the next request. It frees nothing. */
void connection_send_reply(Connection *connection);

/* Hangs up on those that have not read their replies, if these take too much memory. */
void server_limit_unread(Server *server, const Connection *spared);

/* Handles one line, without its end. The reply is sent now or later. Returns 0 or -ENOMEM. */
int request_dispatch(Connection *connection, const char *line, size_t size);

/* Appends `ERR NAME sentence`. */
void request_format_refusal(Buffer *out, int code, const char *sentence);

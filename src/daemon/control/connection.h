/*
 * The clients' sockets: lines in, replies out.
 *
 * A connection does one thing at a time: it reads a line, has it handled, and sends the whole reply
 * before it reads on. So it costs at most one request and one reply, whatever the client does.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/control/peer.h"

typedef struct Connection Connection;

/* A handle is an object that belongs to a connection, and is freed with it. */
typedef struct HandleKind {
    const char *name; /* "allocation" */
    unsigned max_per_user;
    void (*free)(void *object);
} HandleKind;

typedef struct Handle {
    const HandleKind *kind;
    void *object;
    int id;
} Handle;

/* All the connections of a server. */
typedef struct ConnectionSet ConnectionSet;
struct ConnectionSet {
    sd_event *loop;

    /* connection_send_reply() must follow, now or later. A failure ends the connection. */
    int (*handle_line)(ConnectionSet *set, Connection *connection, const char *line, size_t size);
    void (*emptied)(ConnectionSet *set); /* the last client has gone */

    VEC(Connection *) all;
    int last_handle_id;
};

struct Connection {
    ConnectionSet *set;
    sd_event_source *source;
    int fd;
    Peer peer;
    uint64_t active_ns; /* when it connected, or last made a request */

    Buffer input;
    bool input_ended;

    /* While a request is under way, its pointer to this connection, which freeing sets to NULL. */
    Connection **pending;
    bool ignores_hang_up; /* until that request is answered */

    Buffer output;
    size_t sent_bytes;
    int output_fd; /* goes with the first byte of `output` */

    VEC(Handle) handles;
};

/* Takes over `fd` only on success. */
int connection_new(ConnectionSet *set, int fd, Peer peer);
void connection_free(Connection *connection);

/* Puts `ERR NAME sentence` in `output`. */
void connection_put_error(Connection *connection, int code, const char *sentence);

/* Sends `output`, and goes on to the next request. It frees nothing. */
void connection_send_reply(Connection *connection);

/* The one that has been idle for longer. `a` may be NULL. */
static inline Connection *connection_idler(Connection *a, Connection *b)
{
    return a && a->active_ns <= b->active_ns ? a : b;
}

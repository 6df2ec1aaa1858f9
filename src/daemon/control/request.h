/*
 * A request on the control socket, as its handler sees it. All of this runs on the event loop's
 * thread. A connection's requests are handled one at a time, in order.
 */
#pragma once

#include "common/base/error.h"
#include "common/protocol/words.h"
#include "daemon/control/connection.h"

typedef struct RequestType RequestType;
typedef struct Service Service;

typedef struct Request {
    Service *service;
    Peer peer;
    Words arguments; /* the words after the request's name */

    /* The reply. */
    Buffer values; /* of the OK; add to it with words_append() */
    Error error;   /* the sentence of the ERR */
    int fd;        /* a file to send with the OK, which is then closed; or -1 */

    /* Not for handlers. */
    Connection *connection; /* NULL once the client has hung up */
    const RequestType *types;
    Buffer line, rows;
} Request;

enum { REQUEST_DEFERRED = 1 };

/*
 * Returns 0 for OK, or a negative errno for ERR, which drops the data lines: `return
 * ERROR(&request->error, -EBUSY, ...)`. The peer's level and the number of arguments have been
 * checked. A failed append becomes ENOMEM by itself.
 *
 * Or it returns REQUEST_DEFERRED, and request_finish() follows exactly once, after the handler has
 * returned. The request stays valid until then, even if the client hangs up.
 */
typedef int RequestHandler(Request *request);

enum { ARGUMENTS_ANY = 255 };

struct RequestType {
    const char *name;
    const char *usage; /* its arguments, for help and for errors */
    uint8_t min_arguments, max_arguments;
    Level level;
    RequestHandler *handle;
    const char *summary;
};

/*
 * Runs the handler for one line, given without its newline. `types` ends with a NULL name. The
 * reply is sent now or later. Returns 0 or -ENOMEM.
 */
int request_dispatch(Connection *connection, const RequestType *types, Service *service,
                     const char *line, size_t size);

/* Lists the table of requests. */
RequestHandler request_help;

/*
 * Returns REQUEST_DEFERRED, and keeps the connection until the reply even if the client hangs up.
 * So the requests that it sent after this one are still carried out.
 */
int request_defer_past_hang_up(Request *request);

/*
 * Sends the reply, and frees the request. It runs no handler and frees no handle before it
 * returns.
 */
void request_finish(Request *request, int code);

/* Starts a data line, and returns the buffer to which words_append() adds its words. */
Buffer *request_add_row(Request *request);

/* Refuses any argument that is not `KEY=VALUE` with one of `keys`, a list that ends with NULL. */
int request_check_keys(Request *request, const char *const *keys);

/* Reads the argument `key=NUMBER`. Returns 1, or 0 if it is absent, or a refusal. */
int request_number(Request *request, const char *key, uint64_t min, uint64_t max, uint64_t *out);

/* The same for `pid=`. A client in another pid namespace means another process, and gets EXDEV. */
int request_pid(Request *request, pid_t *out);

/* Reads the argument `key=yes` or `key=no`, which is no if it is absent. */
int request_switch(Request *request, const char *key, bool *out);

/*
 * Takes over `object`, also on failure, and returns its id, which is above 0 and unique in the
 * daemon. Beyond `max_per_user` it is refused with EDQUOT.
 */
int request_hold(Request *request, const HandleKind *kind, void *object);

/* Gives that refusal early, before an object that is costly to make. */
int request_check_quota(Request *request, const HandleKind *kind);

/* Finds what the first argument names among this connection's handles, or refuses with EINVAL. */
int request_find_held(Request *request, const HandleKind *kind, void **out_object);

/* Frees one of this connection's handles now. */
void request_release(Request *request, void *object);

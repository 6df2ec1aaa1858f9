/* A client's side of the control socket. Calls block for a bounded time, and raise no SIGPIPE. */
#pragma once

#include <sys/un.h>

#include "common/protocol/words.h"

#define PROTOCOL_DEFAULT_SOCKET "/run/perfsnap/control"
#define PROTOCOL_DEFAULT_STATE "/var/lib/perfsnap"

enum {
    PROTOCOL_VERSION = 1,
    PROTOCOL_SILENCE_S = 10, /* a daemon that answers nothing for this long is given up on */
    PROTOCOL_REQUEST_MAX_BYTES = 8192, /* with its newline; room for 32 long event names */
    PROTOCOL_WAITING_MAX_HZ = 1000,    /* a pass over a few hundred threads takes a millisecond */
};

typedef struct Reply {
    int code;             /* 0 for OK, or the negative errno that ERR named */
    const char *sentence; /* of an ERR; "" otherwise */
    Words values;         /* of an OK */
    VEC(Words) rows;      /* the data lines */
    int fd;               /* the file that came with it, or -1; take it with take_fd() */
    Buffer text;          /* what the rest points into */
} Reply;

#define REPLY_EMPTY ((Reply){.sentence = "", .fd = -1})

/* Leaves it empty. */
void reply_deinit(Reply *reply);

/* Fills in the rest from `text`, which holds one whole reply. Returns 0, -ENOMEM or -EPROTO. */
int reply_parse(Reply *reply);

/* PERFSNAP_SOCKET, or the default. */
const char *protocol_socket_path(void);

/* Returns 0 or -ENAMETOOLONG. */
int protocol_address(const char *path, struct sockaddr_un *out);

/* Returns a descriptor, or -ECONNREFUSED where nothing listens, whether or not `path` exists. */
int protocol_connect(const char *path);

/*
 * Sends `request`, a line without its end, and replaces `reply` with the answer. A refusal is an
 * answer: it returns 0, and sets `reply->code`. Otherwise it returns -E2BIG for a request that is
 * too long, -ECONNRESET if the daemon hung up, -ETIMEDOUT if it fell silent or took far too long,
 * -EPROTO or another negative errno.
 */
int protocol_ask(int fd, const char *request, Reply *reply);

/* The same, with the caller's limit in place of the one that suits the request. */
int protocol_ask_within(int fd, const char *request, int timeout_s, Reply *reply);

/* "EBUSY" for -EBUSY, and "EIO" for a code that has no name. */
const char *protocol_errno_name(int code);

/* Typed messages on a Unix stream socket. Each may carry one descriptor. */
#pragma once

#include <sys/uio.h>

#include "common/base/buffer.h"

/* Enough for thousands of locations with long names. A larger message is -EMSGSIZE. */
#define MESSAGE_MAX_BYTES (32 * MIB)

/* Returns 0 once the socket may be ready for `events`, or a negative errno to give up. */
typedef int MessageWait(void *context, short events);

typedef struct MessageSocket {
    int fd;
    MessageWait *wait; /* only for a socket that does not block */
    void *context;
} MessageSocket;

/*
 * A MessageWait without a limit, whose context is the socket. A read() that blocks would be woken
 * for nothing each time that the other side takes a message.
 */
int message_poll(void *socket, short events);

/* `attached` is a descriptor, or -1. */
int message_send(const MessageSocket *peer, uint32_t type, const Buffer *body, int attached);

/* The body is `start` and then the parts, which may be large and are not copied. */
int message_send_parts(const MessageSocket *peer, uint32_t type, const Buffer *start,
                       const struct iovec *parts, size_t count);

/*
 * Replaces `body`, and returns the type. A closed socket is -ECONNRESET. With a NULL
 * `out_attached`, the kernel discards descriptors.
 */
int message_receive(const MessageSocket *peer, Buffer *body, int *out_attached);

#include "common/worker/message.h"

#include <poll.h>

#include "common/base/io.h"

typedef struct Header {
    uint32_t type;
    uint32_t size;
} Header;

int message_poll(void *socket, short events)
{
    struct pollfd event = {.fd = ((const MessageSocket *)socket)->fd, .events = events};
    TRY(SYS(TEMP_FAILURE_RETRY(poll(&event, 1, -1))));
    return 0;
}

static int send_all(const MessageSocket *peer, const void *data, size_t size, int attached)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = io_send_with_fd(peer->fd, (const char *)data + done, size - done,
                                    done == 0 ? attached : -1);
        done += (size_t)TRY(n == -EAGAIN ? peer->wait(peer->context, POLLOUT) : n);
    }
    return 0;
}

/* `rest_bytes` more are to follow. */
static int send_start(const MessageSocket *peer, uint32_t type, const Buffer *body,
                      size_t rest_bytes, int attached)
{
    TRY(buffer_status(body));
    if (body->size + rest_bytes > MESSAGE_MAX_BYTES)
        return -EMSGSIZE;
    Header header = {.type = type, .size = (uint32_t)(body->size + rest_bytes)};

    /* In one piece, or the other side would be woken for the header and again for the body. */
    CLEANUP(buffer_deinit) Buffer message = {0};
    buffer_append(&message, &header, sizeof(header));
    buffer_append(&message, body->data, body->size);
    TRY(buffer_status(&message));
    return send_all(peer, message.data, message.size, attached);
}

int message_send(const MessageSocket *peer, uint32_t type, const Buffer *body, int attached)
{
    return send_start(peer, type, body, 0, attached);
}

int message_send_parts(const MessageSocket *peer, uint32_t type, const Buffer *start,
                       const struct iovec *parts, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += parts[i].iov_len;
    TRY(send_start(peer, type, start, bytes, -1));
    for (size_t i = 0; i < count; i++)
        TRY(send_all(peer, parts[i].iov_base, parts[i].iov_len, -1));
    return 0;
}

static int receive_all(const MessageSocket *peer, void *data, size_t size, int *out_attached)
{
    for (size_t done = 0; done < size;) {
        char *rest = (char *)data + done;
        ssize_t n = out_attached ? io_receive_with_fd(peer->fd, rest, size - done, out_attached)
                                 : SYS(TEMP_FAILURE_RETRY(read(peer->fd, rest, size - done)));
        if (n == 0)
            return -ECONNRESET;
        done += (size_t)TRY(n == -EAGAIN ? peer->wait(peer->context, POLLIN) : n);
    }
    return 0;
}

int message_receive(const MessageSocket *peer, Buffer *body, int *out_attached)
{
    Header header;
    TRY(receive_all(peer, &header, sizeof(header), out_attached));
    if (header.type > INT32_MAX)
        return -EBADMSG;
    if (header.size > MESSAGE_MAX_BYTES)
        return -EMSGSIZE;
    buffer_truncate(body, 0);
    if (header.size > 0 && !buffer_extend(body, header.size))
        return -ENOMEM;
    TRY(receive_all(peer, body->data, header.size, NULL));
    return (int)header.type;
}

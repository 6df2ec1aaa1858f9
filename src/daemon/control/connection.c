#include "daemon/control/connection.h"

#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/protocol/protocol.h"

#define UNREAD_MAX_BYTES (8 * MIB) /* for each level; several of the largest replies */

static const char *find_line_end(const Connection *connection)
{
    return memchr(buffer_text(&connection->input), '\n', connection->input.size);
}

/* A socket is nearly always writable, so waiting for that also serves to take another turn. */
static void choose_events(Connection *connection)
{
    uint32_t events = EPOLLIN;
    if (connection->pending)
        events = 0;
    else if (connection->output.size > 0 || connection->input_ended || find_line_end(connection))
        events = EPOLLOUT;
    /* epoll reports a hang-up even when no event is asked for. */
    int enabled = connection->ignores_hang_up ? SD_EVENT_OFF : SD_EVENT_ON;
    if (sd_event_source_set_io_events(connection->source, events) < 0 ||
        sd_event_source_set_enabled(connection->source, enabled) < 0)
        shutdown(connection->fd, SHUT_RDWR);
}

static int flush_output(Connection *connection)
{
    Buffer *output = &connection->output;
    TRY(buffer_status(output));
    while (connection->sent_bytes < output->size) {
        ssize_t sent =
            io_send_with_fd(connection->fd, output->data + connection->sent_bytes,
                            output->size - connection->sent_bytes, connection->output_fd);
        if (sent == -EAGAIN)
            return 0;
        /* The client has gone. If it may change anything, its remaining requests still run. */
        if (sent == -EPIPE && connection->peer.level > LEVEL_ANYONE)
            break;
        connection->sent_bytes += (size_t)TRY(sent);
        closep(&connection->output_fd);
    }
    closep(&connection->output_fd);
    buffer_deinit(output);
    connection->sent_bytes = 0;
    return 0;
}

void connection_put_error(Connection *connection, int code, const char *sentence)
{
    Buffer *out = &connection->output;
    buffer_printf(out, "ERR %s ", protocol_errno_name(code));
    text_append_clean(out, sentence, strlen(sentence));
    buffer_append_byte(out, '\n');
}

void connection_send_reply(Connection *connection)
{
    connection->pending = NULL;
    connection->ignores_hang_up = false;
    if (flush_output(connection) < 0)
        shutdown(connection->fd, SHUT_RDWR);
    choose_events(connection);
}

static int read_input(Connection *connection, bool hung_up)
{
    char block[PROTOCOL_REQUEST_MAX_BYTES];
    Buffer *input = &connection->input;
    ssize_t size = SYS(read(connection->fd, block, sizeof(block) - input->size));
    if (size == -EAGAIN || size == -EINTR)
        return 0;
    buffer_append(input, block, (size_t)TRY(size));
    connection->input_ended = size == 0;

    /* A last line needs no newline, unless the client is gone: then it may be cut short. */
    if (size == 0 && input->size > 0 && !hung_up)
        buffer_append_byte(input, '\n');
    return buffer_status(input);
}

static int refuse_long_line(Connection *connection)
{
    Error error;
    error_format(&error, 0, "a request holds at most %d bytes", PROTOCOL_REQUEST_MAX_BYTES);
    connection_put_error(connection, -E2BIG, error.text);
    buffer_deinit(&connection->input);
    connection->input_ended = true;
    return flush_output(connection);
}

/* A failure ends the connection. */
static int take_turn(Connection *connection, bool hung_up)
{
    if (connection->pending)
        return hung_up ? -ECONNRESET : 0;
    if (connection->output.size > 0 || connection->output.failed)
        return flush_output(connection);
    if (!find_line_end(connection) && !connection->input_ended)
        TRY(read_input(connection, hung_up));

    const char *end = find_line_end(connection);
    if (!end && connection->input.size == PROTOCOL_REQUEST_MAX_BYTES)
        return refuse_long_line(connection);
    if (!end)
        return connection->input_ended ? -ECONNRESET : 0;

    size_t size = (size_t)(end - connection->input.data);
    connection->active_ns = monotonic_ns();
    TRY(connection->set->handle_line(connection->set, connection, connection->input.data, size));
    buffer_consume(&connection->input, size + 1);
    return 0;
}

/* Hangs up on other clients of this level if their unread replies take too much memory. */
static void limit_unread(const Connection *spared)
{
    for (;;) {
        size_t bytes = 0;
        Connection *idlest = NULL;
        VEC_FOREACH (slot, &spared->set->all) {
            Connection *other = *slot;
            if (other == spared || other->peer.level != spared->peer.level || !other->output.size)
                continue;
            bytes += other->output.capacity;
            idlest = connection_idler(idlest, other);
        }
        if (!idlest || bytes <= UNREAD_MAX_BYTES)
            return;
        log_warning(0, "hanging up on user %u, who does not read replies", idlest->peer.uid);
        connection_free(idlest);
    }
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *context)
{
    Connection *connection = context;
    ConnectionSet *set = connection->set;
    if (take_turn(connection, events & (EPOLLHUP | EPOLLERR)) >= 0) {
        choose_events(connection);
        if (connection->output.size > 0)
            limit_unread(connection);
        return 0;
    }
    connection_free(connection);
    if (set->all.count == 0)
        set->emptied(set);
    return 0;
}

int connection_new(ConnectionSet *set, int fd, Peer peer)
{
    TRY(VEC_RESERVE(&set->all, 1));
    AUTO_FREE Connection *connection = TRY_ALLOC(malloc(sizeof(*connection)));
    *connection = (Connection){
        .set = set, .fd = fd, .peer = peer, .active_ns = monotonic_ns(), .output_fd = -1};

    CLEANUP(sd_event_source_unrefp) sd_event_source *source = NULL;
    TRY(sd_event_add_io(set->loop, &source, fd, EPOLLIN, on_ready, connection));
    if (peer.level == LEVEL_ANYONE)
        TRY(sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IDLE));
    connection->source = TAKE(source);
    set->all.items[set->all.count++] = TAKE(connection);
    return 0;
}

void connection_free(Connection *connection)
{
    ConnectionSet *set = connection->set;
    VEC_FOREACH (slot, &set->all)
        if (*slot == connection)
            *slot = set->all.items[--set->all.count];

    if (connection->pending)
        *connection->pending = NULL;
    VEC_FOREACH (handle, &connection->handles)
        handle->kind->free(handle->object);
    VEC_DEINIT(&connection->handles);

    sd_event_source_disable_unref(connection->source);
    buffer_deinit(&connection->input);
    buffer_deinit(&connection->output);
    closep(&connection->output_fd);
    close(connection->fd);
    free(connection);
}

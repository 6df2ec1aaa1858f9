#include "daemon/control/connection.h"

#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/protocol/protocol.h"

static const char *find_line_end(const Connection *connection)
{
    return memchr(buffer_text(&connection->input), '\n', connection->input.size);
}

/* A socket is nearly always writable, so waiting for that also serves to take another turn. */
static void choose_events(Connection *connection)
{
    uint32_t events = EPOLLIN;
    if (connection->request)
        events = 0;
    else if (connection->output.size > 0 || connection->input_ended || find_line_end(connection))
        events = EPOLLOUT;
    if (sd_event_source_set_io_events(connection->source, events) < 0)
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
        /* Though it wants no reply, its further requests count if they can change anything. */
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

void connection_send_reply(Connection *connection)
{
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

    /* A last line may lack its end. But from a client that is gone, it may be half a request. */
    if (size == 0 && input->size > 0 && !hung_up)
        buffer_append_byte(input, '\n');
    return buffer_status(input);
}

static int refuse_long_line(Connection *connection)
{
    Error error;
    error_format(&error, 0, "a request holds at most %d bytes", PROTOCOL_REQUEST_MAX_BYTES);
    request_format_refusal(&connection->output, -E2BIG, error.text);
    buffer_deinit(&connection->input);
    connection->input_ended = true;
    return flush_output(connection);
}

/* A failure ends the connection. */
static int take_turn(Connection *connection, bool hung_up)
{
    if (connection->request)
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
    TRY(request_dispatch(connection, connection->input.data, size));
    buffer_consume(&connection->input, size + 1);
    return 0;
}

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *context)
{
    Connection *connection = context;
    Server *server = connection->server;
    if (take_turn(connection, events & (EPOLLHUP | EPOLLERR)) >= 0) {
        choose_events(connection);
        if (connection->output.size > 0)
            server_limit_unread(server, connection);
        return 0;
    }
    connection_free(connection);
    if (server->connections.count == 0 && server->plan.emptied)
        server->plan.emptied(server->plan.service);
    return 0;
}

int connection_new(Server *server, int fd, Peer peer)
{
    TRY(VEC_RESERVE(&server->connections, 1));
    AUTO_FREE Connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return -ENOMEM;
    *connection = (Connection){
        .server = server, .fd = fd, .peer = peer, .active_ns = monotonic_ns(), .output_fd = -1};

    CLEANUP(sd_event_source_unrefp) sd_event_source *source = NULL;
    TRY(sd_event_add_io(server->plan.loop, &source, fd, EPOLLIN, on_ready, connection));
    if (peer.level == LEVEL_ANYONE)
        TRY(sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IDLE));
    connection->source = TAKE(source);
    server->connections.items[server->connections.count++] = TAKE(connection);
    return 0;
}

void connection_free(Connection *connection)
{
    Server *server = connection->server;
    VEC_FOREACH (slot, &server->connections)
        if (*slot == connection)
            *slot = server->connections.items[--server->connections.count];

    if (connection->request)
        connection->request->connection = NULL;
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

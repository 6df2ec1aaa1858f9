#include "common/protocol/protocol.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"

#define REPLY_MAX_BYTES (64 * MIB) /* above every counter of the largest machine */

enum {
    PROBE_INTERVAL_S = 5,
    REQUEST_TIMEOUT_S = 120,
    EXPORT_TIMEOUT_S = 600, /* above the daemon's own limits on naming and exporting a window */
};

void reply_deinit(Reply *reply)
{
    VEC_FOREACH (row, &reply->rows)
        words_deinit(row);
    VEC_DEINIT(&reply->rows);
    words_deinit(&reply->values);
    buffer_deinit(&reply->text);
    closep(&reply->fd);
    *reply = REPLY_EMPTY;
}

const char *protocol_errno_name(int code)
{
    const char *name = code < 0 ? strerrorname_np(-code) : NULL;
    return name ? name : "EIO";
}

static int errno_from_name(const char *name)
{
    for (int number = 1; number <= EHWPOISON; number++) {
        const char *known = strerrorname_np(number);
        if (known && strcmp(known, name) == 0)
            return -number;
    }
    return -EIO;
}

static int split_reply_words(char *line, Words *out)
{
    int r = words_split(line, out);
    return r == -EINVAL ? -EPROTO : r;
}

static int parse_last_line(Reply *reply, char *line)
{
    const char *verdict = strsep(&line, " ");
    if (strcmp(verdict, "OK") == 0)
        return line ? split_reply_words(line, &reply->values) : 0;
    if (strcmp(verdict, "ERR") != 0 || !line)
        return -EPROTO;
    reply->code = errno_from_name(strsep(&line, " "));
    reply->sentence = line ? line : "";
    return 0;
}

int reply_parse(Reply *reply)
{
    for (char *rest = reply->text.data; rest;) {
        char *line = strsep(&rest, "\n");
        if (!rest)
            break;
        if (strncmp(line, "* ", 2) != 0)
            return parse_last_line(reply, line);
        TRY(VEC_PUSH(&reply->rows, (Words){0}));
        TRY(split_reply_words(line + 2, &reply->rows.items[reply->rows.count - 1]));
    }
    return -EPROTO;
}

const char *protocol_socket_path(void)
{
    const char *path = secure_getenv("PERFSNAP_SOCKET");
    return path && path[0] != '\0' ? path : PROTOCOL_DEFAULT_SOCKET;
}

int protocol_address(const char *path, struct sockaddr_un *out)
{
    size_t length = strlen(path);
    if (length >= sizeof(out->sun_path))
        return -ENAMETOOLONG;
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path, path, length);
    return 0;
}

static uint64_t seconds_from_now(int seconds)
{
    return monotonic_ns() + (uint64_t)seconds * NS_PER_S;
}

int protocol_connect(const char *path)
{
    struct sockaddr_un address;
    TRY(protocol_address(path, &address));
    AUTO_CLOSE int fd = TRY(SYS(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));

    /* A daemon that accepts nothing lets its queue fill up, and then connect() waits. */
    struct timeval timeout = {.tv_sec = PROTOCOL_SILENCE_S};
    TRY(SYS(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout))));
    uint64_t deadline_ns = seconds_from_now(PROTOCOL_SILENCE_S);
    int r;
    do
        r = SYS(connect(fd, (struct sockaddr *)&address, sizeof(address)));
    while (r == -EINTR && monotonic_ns() < deadline_ns);
    if (r == -EAGAIN || r == -EINTR)
        return -ETIMEDOUT;
    if (r < 0)
        return r == -ENOENT || r == -ENOTDIR ? -ECONNREFUSED : r;
    return take_fd(&fd);
}

static int send_request(int fd, const char *request)
{
    CLEANUP(buffer_deinit) Buffer line = {0};
    buffer_printf(&line, "%s\n", request);
    TRY(buffer_status(&line));
    if (line.size > PROTOCOL_REQUEST_MAX_BYTES)
        return -E2BIG;
    for (size_t sent = 0; sent < line.size;)
        sent += (size_t)TRY(io_send_with_fd(fd, line.data + sent, line.size - sent, -1));
    return 0;
}

static bool is_whole_reply(const Buffer *text)
{
    if (text->size == 0 || text->data[text->size - 1] != '\n')
        return false;
    const char *before = memrchr(text->data, '\n', text->size - 1);
    return (before ? before[1] : text->data[0]) != '*';
}

/* Returns 1 once either has something to read, and 0 at the deadline. `other_fd` may be -1. */
static int await_input(int fd, int other_fd, uint64_t deadline_ns)
{
    struct pollfd watched[] = {{fd, POLLIN, 0}, {other_fd, POLLIN, 0}};
    for (;;) {
        uint64_t now_ns = monotonic_ns();
        uint64_t left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
        int r =
            SYS(poll(watched, ARRAY_LEN(watched), (int)((left_ns + NS_PER_MS - 1) / NS_PER_MS)));
        if (r != -EINTR)
            return MIN(r, 1);
    }
}

/*
 * A daemon that is at work on a request still answers on another connection. Where there can be
 * none, as to a private daemon, nothing is known against it.
 */
static bool is_silent(int fd, uint64_t deadline_ns)
{
    struct sockaddr_un peer = {0};
    if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.sun_path[0] == '\0')
        return false;
    AUTO_CLOSE int probe_fd = protocol_connect(protocol_socket_path());
    if (probe_fd < 0)
        return probe_fd == -ETIMEDOUT;
    return send_request(probe_fd, "version") == 0 &&
           await_input(fd, probe_fd, MIN(deadline_ns, seconds_from_now(PROTOCOL_SILENCE_S))) == 0;
}

static int await_reply(int fd, uint64_t deadline_ns)
{
    while (!TRY(await_input(fd, -1, MIN(deadline_ns, seconds_from_now(PROBE_INTERVAL_S)))))
        if (monotonic_ns() >= deadline_ns || is_silent(fd, deadline_ns))
            return -ETIMEDOUT;
    return 0;
}

static bool waits_for_export(const char *request)
{
    static const char *const names[] = {"snapshot", "take ", "finish ", "forget "};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strncmp(request, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

int protocol_ask(int fd, const char *request, Reply *reply)
{
    return protocol_ask_within(
        fd, request, waits_for_export(request) ? EXPORT_TIMEOUT_S : REQUEST_TIMEOUT_S, reply);
}

int protocol_ask_within(int fd, const char *request, int timeout_s, Reply *reply)
{
    reply_deinit(reply);
    uint64_t deadline_ns = seconds_from_now(timeout_s);

    /* A daemon that turns a connection away says why before it hangs up. */
    int r = send_request(fd, request);
    if (r < 0 && r != -EPIPE && r != -ECONNRESET)
        return r;

    while (!is_whole_reply(&reply->text)) {
        TRY(await_reply(fd, deadline_ns));
        char block[4096];
        size_t size = (size_t)TRY(io_receive_with_fd(fd, block, sizeof(block), &reply->fd));
        if (size == 0)
            return -ECONNRESET;
        if (reply->text.size > REPLY_MAX_BYTES)
            return -EPROTO;
        buffer_append(&reply->text, block, size);
        TRY(buffer_status(&reply->text));
    }
    return reply_parse(reply);
}

#include "cli/daemon/client.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/install.h"
#include "common/base/io.h"
#include "export/stream/input.h"

#define NO_ANSWER                                                                                  \
    "ETIMEDOUT: the daemon does not answer: it is stopped, hung or starved, or its disk is. It may still act on the request; see \"systemctl status perfsnapd\""

/* It ends by itself once its client has hung up, unless it is stopped or hung. */
static void end_private(pid_t pid)
{
    AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
    struct pollfd ended = {.fd = pidfd, .events = POLLIN};
    if (pidfd >= 0 && TEMP_FAILURE_RETRY(poll(&ended, 1, PROTOCOL_SILENCE_S * 1000)) > 0)
        waitpid(pid, NULL, 0);
    else
        kill(pid, SIGKILL);
}

void client_deinit(Client *client)
{
    closep(&client->fd);
    if (client->private_pid > 0)
        end_private(client->private_pid);
    *client = CLIENT_CLOSED;
}

int client_connect(Client *client, Error *error)
{
    const char *path = protocol_socket_path();
    int fd = protocol_connect(path);
    if (fd == -ECONNREFUSED)
        return ERROR(error, fd,
                     "ECONNREFUSED: no daemon listens at %s; start it with "
                     "\"systemctl start perfsnapd\", or name its socket with --socket",
                     path);
    if (fd == -ETIMEDOUT)
        return ERROR(error, fd, NO_ANSWER);
    if (fd < 0)
        return ERROR(error, fd, "%s: cannot connect to %s: %m", protocol_errno_name(fd), path);
    client->fd = fd;
    return 0;
}

/* In a session of its own, so that Ctrl-C leaves it to finish the work. */
static int spawn_private(char *path, int socket_fd, pid_t *out_pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    char flag[] = "--private";
    int r = -posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
    if (r == 0)
        r = -posix_spawn(out_pid, path, &actions, &attributes, (char *[]){path, flag, NULL},
                         environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return r;
}

static int start_private(Client *client, Error *error)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    int pair[2];
    int r = install_find(PART_DAEMON, &path);
    if (r >= 0)
        r = SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
    if (r >= 0) {
        client->fd = pair[0];
        r = spawn_private(path.data, pair[1], &client->private_pid);
        close(pair[1]);
    }
    return r < 0 ? ERROR(error, r, "cannot start %s: %m", buffer_text(&path)) : 0;
}

int client_ask(Client *client, const char *request, Reply *reply, Error *error)
{
    int r = client->timeout_s > 0
                ? protocol_ask_within(client->fd, request, client->timeout_s, reply)
                : protocol_ask(client->fd, request, reply);
    if (r == -ETIMEDOUT) {
        shutdown(client->fd, SHUT_RDWR); /* a late reply would pass for that of the next request */
        return ERROR(error, r, NO_ANSWER);
    }
    if (r == -ECONNRESET)
        return ERROR(error, r, "ECONNRESET: the daemon ended before it answered");
    if (r == -E2BIG)
        return ERROR(error, r, "E2BIG: a request holds at most %d bytes",
                     PROTOCOL_REQUEST_MAX_BYTES);
    if (r < 0)
        return ERROR(error, r, "%s: cannot talk to the daemon: %m", protocol_errno_name(r));
    if (reply->code < 0)
        return ERROR(error, reply->code, "%s: %s", protocol_errno_name(reply->code),
                     reply->sentence);
    return 0;
}

int client_ask_words(Client *client, const Buffer *request, Reply *reply, Error *error)
{
    if (request->failed)
        return ERROR(error, -ENOMEM, "%m");
    return client_ask(client, buffer_text(request), reply, error);
}

int client_begin(Client *client, const Buffer *request, bool one_process, Reply *reply,
                 Error *error)
{
    int r = client_connect(client, error);
    if (r >= 0)
        r = client_ask_words(client, request, reply, error);
    bool not_served = r == -EPERM || r == -EXDEV || (r == -EACCES && client->fd < 0);
    if (r != -ECONNREFUSED && !(one_process && not_served))
        return r;

    client_deinit(client);
    TRY(start_private(client, error));
    *error = (Error){0};
    return client_ask_words(client, request, reply, error);
}

int client_ask_once(const char *request, Reply *reply, Error *error)
{
    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    TRY(client_connect(&client, error));
    return client_ask(&client, request, reply, error);
}

int client_save_xml(int xml_fd, bool unpack, OutputFile *file, Error *error)
{
    if (xml_fd < 0)
        return ERROR(error, -EPROTO, "no file came with the daemon's reply");
    CLEANUP(input_stream_deinit) InputStream input = {0};
    if (unpack)
        TRY(input_stream_init(&input, xml_fd, error));

    for (;;) {
        char block[64 * KIB];
        ssize_t size = TRY(unpack ? input_stream_read(&input, block, sizeof(block), error)
                                  : SYS(read(xml_fd, block, sizeof(block))));
        if (size == 0)
            return output_file_commit(file, error);
        int r = io_write_all(file->fd, block, (size_t)size);
        if (r < 0)
            return ERROR(error, r, "cannot write %s: %m",
                         file->path.size > 0 ? file->path.data : "the output");
    }
}

#include "daemon/control/server.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "common/base/log.h"

enum {
    ACCEPTS_PER_TURN = 64, /* a flood of connections leaves turns for everything else */
    DESCRIPTOR_SHARES = 8, /* a level takes at most one, so that counters and files have the rest */
};

#define ACCEPT_BACKOFF_US 100000 /* after a failure, as it would repeat at once */

/* A level has a limit too, because one person can have thousands of subordinate uids. */
static const struct {
    size_t per_user, per_level;
} connection_limits[] = {
    [LEVEL_ANYONE] = {64, 512},
    [LEVEL_USE] = {256, 1024},
    [LEVEL_MANAGE] = {256, 1024},
};

struct Server {
    ServerPlan plan;
    Access access;
    sd_event_source *listener;
    ConnectionSet connections;
    size_t descriptor_limit;
};

static int on_line(ConnectionSet *set, Connection *connection, const char *line, size_t size)
{
    const ServerPlan *plan = &CONTAINER_OF(set, Server, connections)->plan;
    return request_dispatch(connection, plan->types, plan->service, line, size);
}

static void on_emptied(ConnectionSet *set)
{
    const ServerPlan *plan = &CONTAINER_OF(set, Server, connections)->plan;
    if (plan->emptied)
        plan->emptied(plan->service);
}

int server_new(Server **out, const ServerPlan *plan)
{
    struct rlimit descriptors;
    TRY(SYS(getrlimit(RLIMIT_NOFILE, &descriptors)));
    Server *server = TRY_ALLOC(malloc(sizeof(*server)));
    *server = (Server){
        .plan = *plan,
        .connections = {.loop = plan->loop, .handle_line = on_line, .emptied = on_emptied},
        .access = {NO_GROUP, NO_GROUP},
        .descriptor_limit = descriptors.rlim_cur,
    };
    *out = server;
    return 0;
}

void server_free(Server *server)
{
    if (!server)
        return;
    sd_event_source_disable_unref(server->listener);
    while (server->connections.all.count > 0)
        connection_free(server->connections.all.items[0]);
    VEC_DEINIT(&server->connections.all);
    free(server);
}

void server_set_access(Server *server, Access access)
{
    server->access = access;
    VEC_FOREACH (connection, &server->connections.all)
        if (peer_identify((*connection)->fd, access, &(*connection)->peer) < 0)
            (*connection)->peer.level = LEVEL_ANYONE;
}

size_t server_connection_count(const Server *server)
{
    return server->connections.all.count;
}

typedef struct ConnectionCount {
    size_t count;
    Connection *idlest; /* among those with no request under way and no handle */
} ConnectionCount;

static void count_connection(ConnectionCount *counted, Connection *connection)
{
    counted->count++;
    if (!connection->pending && connection->handles.count == 0)
        counted->idlest = connection_idler(counted->idlest, connection);
}

/* The client reads this as the answer to its next request. */
static void say_too_many(int fd)
{
    static const char refusal[] = "ERR EDQUOT too many connections are open; close some\n";
    io_send_with_fd(fd, refusal, sizeof(refusal) - 1, -1);
}

static int make_room(Server *server, Peer peer)
{
    ConnectionCount user = {0};
    ConnectionCount level = {0};
    VEC_FOREACH (connection, &server->connections.all) {
        if ((*connection)->peer.level != peer.level)
            continue;
        count_connection(&level, *connection);
        if ((*connection)->peer.uid == peer.uid)
            count_connection(&user, *connection);
    }

    size_t per_level =
        MIN(connection_limits[peer.level].per_level, server->descriptor_limit / DESCRIPTOR_SHARES);
    size_t per_user = MIN(connection_limits[peer.level].per_user, per_level / 2);
    if (user.count < per_user && (level.count < per_level || peer.uid == 0))
        return 0;

    log_warning(0, "user %u has reached the limit on connections", peer.uid);
    Connection *idlest = user.count < per_user ? level.idlest : user.idlest;
    if (!idlest)
        return -EDQUOT;
    if (idlest->output.size == 0)
        say_too_many(idlest->fd);
    connection_free(idlest);
    return 0;
}

int server_adopt(Server *server, int fd)
{
    AUTO_CLOSE int owned_fd = fd;
    Peer peer;
    TRY(SYS(fcntl(fd, F_SETFL, O_NONBLOCK)));
    TRY(peer_identify(fd, server->access, &peer));
    if (make_room(server, peer) < 0) {
        say_too_many(fd);
        return -EDQUOT;
    }
    TRY(connection_new(&server->connections, fd, peer));
    take_fd(&owned_fd);
    return 0;
}

static int on_connection(sd_event_source *source, int listen_fd, UNUSED uint32_t events,
                         void *context)
{
    int r = 0;
    for (int i = 0; i < ACCEPTS_PER_TURN && r >= 0; i++) {
        r = SYS(accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC));
        if (r >= 0)
            r = server_adopt(context, r);
        if (r == -EDQUOT || r == -ECONNABORTED)
            r = 0;
    }

    bool failed = r < 0 && r != -EAGAIN;
    if (failed)
        log_warning(r, "cannot accept a connection: %m");
    if (failed != (sd_event_source_get_ratelimit(source, NULL, NULL) >= 0))
        sd_event_source_set_ratelimit(source, failed ? ACCEPT_BACKOFF_US : 0, failed ? 1 : 0);
    return 0;
}

int server_listen(Server *server, int listen_fd)
{
    return sd_event_add_io(server->plan.loop, &server->listener, listen_fd, EPOLLIN, on_connection,
                           server);
}

/* The things that belong to a connection; request.h has the contracts. */
#include <limits.h>

#include "common/base/units.h"
#include "daemon/control/connection.h"

static unsigned count_held(const Server *server, uid_t uid, const HandleKind *kind)
{
    unsigned count = 0;
    VEC_FOREACH (connection, &server->connections)
        VEC_FOREACH (handle, &(*connection)->handles)
            count += (*connection)->peer.uid == uid && handle->kind == kind;
    return count;
}

static bool is_id_taken(const Server *server, int id)
{
    VEC_FOREACH (connection, &server->connections)
        VEC_FOREACH (handle, &(*connection)->handles)
            if (handle->id == id)
                return true;
    return false;
}

int request_check_quota(Request *request, const HandleKind *kind)
{
    if (count_held(request->connection->server, request->peer.uid, kind) < kind->max_per_user)
        return 0;
    return ERROR(&request->error, -EDQUOT, "a user may have at most %u %ss at once; end one first",
                 kind->max_per_user, kind->name);
}

static int add_handle(Request *request, const HandleKind *kind, void *object)
{
    Connection *connection = request->connection;
    if (!connection)
        return -ECONNRESET;
    TRY(request_check_quota(request, kind));

    Server *server = connection->server;
    do
        server->last_id = server->last_id % INT_MAX + 1;
    while (is_id_taken(server, server->last_id));
    TRY(VEC_PUSH(&connection->handles, (Handle){kind, object, server->last_id}));
    return server->last_id;
}

int request_hold(Request *request, const HandleKind *kind, void *object)
{
    int id = add_handle(request, kind, object);
    if (id < 0)
        kind->free(object);
    return id;
}

int request_find_held(Request *request, const HandleKind *kind, void **out_object)
{
    const char *word = request->arguments.count > 0 ? request->arguments.items[0] : "";
    uint64_t id = 0;
    if (units_parse_number(word, 1, INT_MAX, &id, NULL) >= 0)
        VEC_FOREACH (handle, &request->connection->handles)
            if (handle->id == (int)id && handle->kind == kind) {
                *out_object = handle->object;
                return 0;
            }
    return ERROR(&request->error, -EINVAL,
                 "this connection has no %s %.32s; each ends with the connection that made it",
                 kind->name, word);
}

void request_release(Request *request, void *object)
{
    Connection *connection = request->connection;
    if (!connection)
        return;
    VEC_FOREACH (handle, &connection->handles)
        if (handle->object == object) {
            const HandleKind *kind = handle->kind;
            *handle = connection->handles.items[--connection->handles.count];
            kind->free(object);
            return;
        }
}

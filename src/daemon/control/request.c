#include "daemon/control/request.h"

#include <limits.h>

#include "common/base/text.h"
#include "common/base/units.h"

static void format_reply(Request *request, int code, Connection *connection)
{
    Buffer *out = &connection->output;
    if (code >= 0 && (request->rows.failed || request->values.failed))
        code = ERROR(&request->error, -ENOMEM, "the daemon has no memory for the reply");
    if (code < 0) {
        connection_put_error(connection, code, error_text(&request->error, code));
        return;
    }
    *out = TAKE(request->rows);
    buffer_printf(out, "%sOK%s%s\n", out->size > 0 ? "\n" : "", request->values.size > 0 ? " " : "",
                  buffer_text(&request->values));
    connection->output_fd = take_fd(&request->fd);
}

static void request_free(Request *request)
{
    words_deinit(&request->arguments);
    buffer_deinit(&request->values);
    buffer_deinit(&request->line);
    buffer_deinit(&request->rows);
    closep(&request->fd);
    free(request);
}

void request_finish(Request *request, int code)
{
    Connection *connection = request->connection;
    if (connection)
        format_reply(request, code, connection);
    request_free(request);
    if (connection)
        connection_send_reply(connection);
}

static int check_level(Request *request, const RequestType *type)
{
    if (request->peer.level >= type->level)
        return 0;
    if (type->level == LEVEL_MANAGE)
        return ERROR(&request->error, -EPERM,
                     "only root and the group that ManageGroup= names may %s; try sudo",
                     type->name);
    return ERROR(&request->error, -EPERM,
                 "only root and the daemon's group, usually perfsnap, may %s; try sudo, or join "
                 "that group and log in again",
                 type->name);
}

static int run_handler(Request *request)
{
    Words *words = &request->arguments;
    TRY(buffer_status(&request->line));
    int r = strlen(request->line.data) < request->line.size
                ? -EINVAL
                : words_split(request->line.data, words);
    if (r == -EINVAL)
        return ERROR(&request->error, r,
                     "a request is text: write %%XX for a percent sign or a control byte but 00");
    if (r < 0)
        return r;
    if (words->count == 0)
        return ERROR(&request->error, -EINVAL, "the line is empty; try help");

    const RequestType *type = request->types;
    while (type->name && strcasecmp(type->name, words->items[0]) != 0)
        type++;
    if (!type->name)
        return ERROR(&request->error, -EINVAL, "there is no request %.64s; try help",
                     words->items[0]);
    TRY(check_level(request, type));

    memmove(words->items, words->items + 1, --words->count * sizeof(*words->items));
    if (words->count < type->min_arguments || words->count > type->max_arguments)
        return ERROR(&request->error, -EINVAL, "usage: %s%s%s", type->name,
                     type->usage[0] ? " " : "", type->usage);
    return type->handle(request);
}

int request_dispatch(Connection *connection, const RequestType *types, Service *service,
                     const char *line, size_t size)
{
    Request *request = TRY_ALLOC(malloc(sizeof(*request)));
    *request = (Request){
        .service = service,
        .peer = connection->peer,
        .fd = -1,
        .connection = connection,
        .types = types,
    };
    connection->pending = &request->connection;
    buffer_append(&request->line, line, size);

    int r = run_handler(request);
    if (r != REQUEST_DEFERRED)
        request_finish(request, r);
    return 0;
}

int request_defer_past_hang_up(Request *request)
{
    request->connection->ignores_hang_up = true;
    return REQUEST_DEFERRED;
}

Buffer *request_add_row(Request *request)
{
    buffer_append_text(&request->rows, request->rows.size > 0 ? "\n*" : "*");
    return &request->rows;
}

int request_help(Request *request)
{
    static const char *const who[] = {
        [LEVEL_ANYONE] = "anyone", [LEVEL_USE] = "group", [LEVEL_MANAGE] = "manager"};
    for (const RequestType *type = request->types; type->name; type++)
        buffer_printf(request_add_row(request), " %s%s%s -- %s (%s)", type->name,
                      type->usage[0] ? " " : "", type->usage, type->summary, who[type->level]);
    return 0;
}

static bool has_key_among(const char *word, const char *const *keys)
{
    for (; *keys; keys++) {
        const char *rest = text_after(word, *keys);
        if (rest && *rest == '=')
            return true;
    }
    return false;
}

int request_check_keys(Request *request, const char *const *keys)
{
    VEC_FOREACH (word, &request->arguments) {
        if (has_key_among(*word, keys))
            continue;
        CLEANUP(buffer_deinit) Buffer known = {0};
        for (; *keys; keys++)
            buffer_printf(&known, " %s=", *keys);
        return ERROR(&request->error, -EINVAL, "%.64s is not understood; this request takes%s",
                     *word, buffer_text(&known));
    }
    return 0;
}

int request_number(Request *request, const char *key, uint64_t min, uint64_t max, uint64_t *out)
{
    const char *text = words_value(&request->arguments, key);
    if (!text)
        return 0;
    if (units_parse_number(text, min, max, out, &request->error) < 0)
        return ERROR(&request->error, -EINVAL, "%s=: %s", key, request->error.text);
    return 1;
}

int request_switch(Request *request, const char *key, bool *out)
{
    const char *value = words_value(&request->arguments, key);
    *out = false;
    if (value && units_parse_switch(value, out, &request->error) < 0)
        return ERROR(&request->error, -EINVAL, "%s=: %s", key, request->error.text);
    return 0;
}

int request_pid(Request *request, pid_t *out)
{
    uint64_t pid = 0;
    if (!TRY(request_number(request, "pid", 1, INT_MAX, &pid)))
        return 0;
    if (!peer_shares_pids(&request->peer))
        return ERROR(&request->error, -EXDEV,
                     "the daemon is in another pid namespace, where this pid means another "
                     "process; ask from there");
    *out = (pid_t)pid;
    return 1;
}

static unsigned count_held(const ConnectionSet *set, uid_t uid, const HandleKind *kind)
{
    unsigned count = 0;
    VEC_FOREACH (connection, &set->all)
        VEC_FOREACH (handle, &(*connection)->handles)
            count += (*connection)->peer.uid == uid && handle->kind == kind;
    return count;
}

static bool is_id_taken(const ConnectionSet *set, int id)
{
    VEC_FOREACH (connection, &set->all)
        VEC_FOREACH (handle, &(*connection)->handles)
            if (handle->id == id)
                return true;
    return false;
}

int request_check_quota(Request *request, const HandleKind *kind)
{
    if (count_held(request->connection->set, request->peer.uid, kind) < kind->max_per_user)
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

    ConnectionSet *set = connection->set;
    do
        set->last_handle_id = set->last_handle_id % INT_MAX + 1;
    while (is_id_taken(set, set->last_handle_id));
    TRY(VEC_PUSH(&connection->handles, (Handle){kind, object, set->last_handle_id}));
    return set->last_handle_id;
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

#include "daemon/control/request.h"

#include <limits.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/protocol/protocol.h"
#include "daemon/control/connection.h"

void request_format_refusal(Buffer *out, int code, const char *sentence)
{
    buffer_printf(out, "ERR %s ", protocol_errno_name(code));
    text_append_clean(out, sentence, strlen(sentence));
    buffer_append_byte(out, '\n');
}

static void format_reply(Request *request, int code, Connection *connection)
{
    Buffer *out = &connection->output;
    if (code >= 0 && (request->rows.failed || request->values.failed))
        code = ERROR(&request->error, -ENOMEM, "the daemon has no memory for the reply");
    if (code < 0) {
        request_format_refusal(out, code, error_text(&request->error, code));
        return;
    }
    *out = TAKE(request->rows);
    buffer_printf(out, "%sOK%s%s\n", out->size > 0 ? "\n" : "", request->values.size > 0 ? " " : "",
                  buffer_text(&request->values));
    connection->output_fd = take_fd(&request->fd);
}

static void request_free(Request *request)
{
    if (request->connection)
        request->connection->request = NULL;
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

static int handle(Request *request, const RequestType *types)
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

    const RequestType *type = types;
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

int request_dispatch(Connection *connection, const char *line, size_t size)
{
    const ServerPlan *plan = &connection->server->plan;
    Request *request = malloc(sizeof(*request));
    if (!request)
        return -ENOMEM;
    *request = (Request){
        .machine = plan->machine,
        .service = plan->service,
        .peer = connection->peer,
        .fd = -1,
        .connection = connection,
    };
    connection->request = request;
    buffer_append(&request->line, line, size);

    int r = handle(request, plan->types);
    if (r != REQUEST_DEFERRED)
        request_finish(request, r);
    return 0;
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
    for (const RequestType *type = request->connection->server->plan.types; type->name; type++)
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

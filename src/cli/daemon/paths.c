#include "cli/daemon/paths.h"

#include <stdio.h>
#include <string.h>

#include "common/protocol/protocol.h"
#include "common/settings/syntax.h"

static int take_path(const char *typed, const char *default_path, char out[PATH_MAX], Error *error)
{
    AUTO_FREE char *value = strdup(typed);
    TRY(value ? syntax_unwrap_value(value, error) : -ENOMEM);
    snprintf(out, PATH_MAX, "%s", value[0] != '\0' ? value : default_path);
    return 0;
}

/* A setting may also be called by the name of its flag. */
static int take_line(void *context, const char *key, const char *typed, Error *error)
{
    DaemonPaths *paths = context;
    if (syntax_is_key(key, "Socket"))
        return take_path(typed, PROTOCOL_DEFAULT_SOCKET, paths->socket, error);
    if (syntax_is_key(key, "StateDirectory") || syntax_is_key(key, "state-dir"))
        return take_path(typed, PROTOCOL_DEFAULT_STATE, paths->state, error);
    return 0;
}

void daemon_paths_read(const char *config, DaemonPaths *out)
{
    *out = (DaemonPaths){PROTOCOL_DEFAULT_SOCKET, PROTOCOL_DEFAULT_STATE};
    syntax_load(config, &(SyntaxVisitor){take_line, out}, NULL);
}

#include "cli/daemon/folders.h"

#include <string.h>

#include "cli/daemon/paths.h"

enum { DAEMON_TIMEOUT_S = 5 }; /* a daemon that hangs must not keep anyone from its snapshots */

int daemon_find_folders(Client *client, Buffer *snapshots, Buffer *history)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    client->timeout_s = DAEMON_TIMEOUT_S;
    if (client_connect(client, NULL) == 0 && client_ask(client, "status", &reply, NULL) == 0)
        buffer_append_text(snapshots, words_text(&reply.values, "snapshots"));
    bool answered = snapshots->size > 0;
    if (!answered) {
        DaemonPaths paths;
        daemon_paths_read(NULL, &paths);
        buffer_printf(snapshots, "%s/snapshots", paths.state);
    }
    const char *path = buffer_text(snapshots);
    buffer_printf(history, "%.*shistory", (int)(basename(path) - path), path);
    return buffer_status(snapshots) ?: buffer_status(history) ?: answered;
}

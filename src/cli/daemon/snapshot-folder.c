#include "cli/daemon/snapshot-folder.h"

#include <sys/socket.h>
#include <sys/time.h>

#include "cli/daemon/paths.h"
#include "common/protocol/protocol.h"

enum { PATIENCE_S = 5 }; /* a daemon that hangs must not keep anyone from its snapshots */

static bool ask_daemon(Buffer *out)
{
    AUTO_CLOSE int fd = protocol_connect(protocol_socket_path());
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    struct timeval patience = {.tv_sec = PATIENCE_S};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        protocol_ask(fd, "status", &reply) < 0)
        return false;
    const char *folder = words_text(&reply.values, "snapshots");
    buffer_append_text(out, folder);
    return *folder != '\0';
}

int snapshot_folder_find(Buffer *out)
{
    if (!ask_daemon(out)) {
        DaemonPaths paths;
        daemon_paths_read(NULL, &paths);
        buffer_printf(out, "%s/snapshots", paths.state);
    }
    return buffer_status(out);
}

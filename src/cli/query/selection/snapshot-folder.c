#include "cli/query/selection/snapshot-folder.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/protocol/protocol.h"

#define CONFIG "/etc/perfsnap/perfsnap.conf"
#define DEFAULT_STATE_FOLDER "/var/lib/perfsnap"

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

void snapshot_folder_from_settings(const char *text, char *folder, size_t folder_bytes)
{
    static const char key[] = "StateDirectory";
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        if (strncasecmp(line, key, strlen(key)) != 0)
            continue;
        const char *value = line + strlen(key) + strspn(line + strlen(key), " \t=");
        char quote = *value == '"' || *value == '\'' ? *value++ : '\0';
        size_t size = strcspn(value, (char[]){'\r', '\n', quote, '\0'});
        for (size_t i = 1; !quote && i < size; i++)
            if (strchr("#;", value[i]) && strchr(" \t", value[i - 1]))
                size = i;
        while (!quote && size > 0 && strchr(" \t", value[size - 1]))
            size--;
        snprintf(folder, folder_bytes, "%.*s", size > 0 ? (int)size : INT_MAX,
                 size > 0 ? value : DEFAULT_STATE_FOLDER);
    }
}

static void follow_settings(Buffer *out)
{
    char folder[PATH_MAX] = DEFAULT_STATE_FOLDER;
    CLEANUP(globfree) glob_t files = {0};
    glob("{" CONFIG "," CONFIG ".d/*.conf}", GLOB_BRACE, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        CLEANUP(buffer_deinit) Buffer text = {0};
        if (io_read_file(AT_FDCWD, files.gl_pathv[i], MIB, &text) == 0)
            snapshot_folder_from_settings(buffer_text(&text), folder, sizeof(folder));
    }
    buffer_printf(out, "%s/snapshots", folder);
}

int snapshot_folder_find(Buffer *out)
{
    if (!ask_daemon(out))
        follow_settings(out);
    return buffer_status(out);
}

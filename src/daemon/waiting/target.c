#include "daemon/waiting/target.h"

#include <arpa/inet.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include "common/base/text.h"

enum { PIDFS_MAGIC = 0x50494446 }; /* since Linux 6.9 */

FileType target_type(const TaskFile *file)
{
    static const FileType sockets[] = {[SOCKET_OTHER] = FILE_TYPE_OTHER_SOCKET,
                                       [SOCKET_LISTENING] = FILE_TYPE_LISTENING_SOCKET,
                                       [SOCKET_ACCEPTED] = FILE_TYPE_ACCEPTED_SOCKET,
                                       [SOCKET_CLIENT] = FILE_TYPE_CLIENT_SOCKET};
    if (file->file_system == ANON_INODE_FS_MAGIC || file->file_system == PIDFS_MAGIC)
        return FILE_TYPE_EVENT;
    switch (file->mode & S_IFMT) {
    case S_IFREG:
    case S_IFDIR:
    case S_IFBLK:
        return FILE_TYPE_REGULAR;
    case S_IFIFO:
        return FILE_TYPE_PIPE;
    case S_IFCHR:
        return FILE_TYPE_DEVICE;
    case S_IFSOCK:
        return sockets[file->role];
    default:
        return FILE_TYPE_NONE;
    }
}

static void append_address(const TaskFile *file, Buffer *out)
{
    struct in6_addr address;
    memcpy(&address, file->address, sizeof(address));
    char text[INET6_ADDRSTRLEN];
    if (file->family == AF_INET)
        buffer_printf(out, "%s", inet_ntop(AF_INET, &address, text, sizeof(text)));
    else if (IN6_IS_ADDR_V4MAPPED(&address))
        buffer_printf(out, "%s", inet_ntop(AF_INET, &address.s6_addr32[3], text, sizeof(text)));
    else
        buffer_printf(out, "[%s]", inet_ntop(AF_INET6, &address, text, sizeof(text)));
    buffer_printf(out, ":%u", file->port);
}

/* An abstract name starts with a NUL. Programs often pad it with more. */
static void append_unix_name(const TaskFile *file, Buffer *out)
{
    size_t skipped = file->name[0] == '\0';
    if (skipped)
        buffer_append_byte(out, '@');
    text_append_clean(out, file->name + skipped,
                      strnlen(file->name + skipped, file->name_bytes - skipped));
}

static void append_path(const TaskFile *file, Buffer *out)
{
    if (file->lacks_root)
        buffer_append_text(out, "...");
    for (size_t end = file->name_bytes; end > 0;) {
        const char *before = memrchr(file->name, '\0', end - 1);
        const char *part = before ? before + 1 : file->name;
        if (*part != '/' && *part != '\0')
            buffer_append_byte(out, '/');
        text_append_clean(out, part, strlen(part));
        end = (size_t)(part - file->name);
    }
}

void target_append_name(const TaskFile *file, Buffer *out)
{
    if (file->port != 0)
        append_address(file, out);
    if (file->name_bytes == 0 || file->file_system == PIPEFS_MAGIC ||
        target_type(file) == FILE_TYPE_EVENT)
        return;
    if (file->family == AF_UNIX)
        append_unix_name(file, out);
    else
        append_path(file, out);
}

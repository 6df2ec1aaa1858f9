#include "daemon/control/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/protocol/protocol.h"

#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83 /* since Linux 6.16 */
#endif

struct Listener {
    struct sockaddr_un address;
    int fd, lock_fd;
    bool bound;
};

void listener_free(Listener *listener)
{
    if (!listener)
        return;
    if (listener->bound)
        unlink(listener->address.sun_path);
    closep(&listener->fd);
    closep(&listener->lock_fd);
    free(listener);
}

DEFINE_CLEANUP(Listener, listener_free)

/* Without the lock, two daemons that start at once could each take the other's socket for stale. */
static int lock_path(Listener *listener)
{
    struct sockaddr_un copy = listener->address;
    TRY(disk_make_folders(dirname(copy.sun_path), 0755));

    char path[sizeof(copy.sun_path) + sizeof(".lock")];
    snprintf(path, sizeof(path), "%s.lock", listener->address.sun_path);
    int fd = disk_lock(AT_FDCWD, path);
    listener->lock_fd = TRY(fd == -EWOULDBLOCK ? -EADDRINUSE : fd);
    return 0;
}

static int remove_stale_socket(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0)
        return errno == ENOENT ? 0 : negative_errno();
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;

    AUTO_CLOSE int fd = TRY(SYS(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
    if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
        errno != ECONNREFUSED)
        return -EADDRINUSE;
    return SYS(unlink(address->sun_path));
}

static int start_listening(Listener *listener, const char *path)
{
    TRY(protocol_address(path, &listener->address));
    TRY(lock_path(listener));
    TRY(remove_stale_socket(&listener->address));
    listener->fd = TRY(SYS(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));

    /* No request takes a descriptor, and closing one that a client chose can block. */
    setsockopt(listener->fd, SOL_SOCKET, SO_PASSRIGHTS, &(int){0}, sizeof(int));

    mode_t former_mask = umask(0111);
    int r =
        SYS(bind(listener->fd, (struct sockaddr *)&listener->address, sizeof(listener->address)));
    umask(former_mask);
    TRY(r);
    listener->bound = true;
    return SYS(listen(listener->fd, SOMAXCONN));
}

int listener_new(Listener **out, const char *path, Error *error)
{
    CLEANUP(listener_freep) Listener *listener = TRY_ALLOC(malloc(sizeof(*listener)));
    *listener = (Listener){.fd = -1, .lock_fd = -1};

    int r = start_listening(listener, path);
    if (r == -EADDRINUSE)
        return ERROR(error, r,
                     "another daemon already listens at %s; stop it, or choose another --socket",
                     path);
    if (r == -ENOTSOCK)
        return ERROR(error, r, "%s exists and is not a socket; choose another --socket", path);
    if (r < 0)
        return ERROR(error, r, "cannot listen at %s: %m; %schoose another --socket", path,
                     disk_hint(r));
    *out = TAKE(listener);
    return 0;
}

int listener_fd(const Listener *listener)
{
    return listener->fd;
}

#include "daemon/control/peer.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

typedef VEC(gid_t) Groups;

static int read_groups(int socket_fd, gid_t primary, Groups *out)
{
    TRY(VEC_PUSH(out, primary));
    socklen_t size = 0;
    int r = SYS(getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size));
    if (r != -ERANGE)
        return r;
    TRY(VEC_EXTEND(out, 1 + size / sizeof(gid_t)));
    return SYS(getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, out->items + 1, &size));
}

static bool is_member(const Groups *groups, gid_t wanted)
{
    VEC_FOREACH (group, groups)
        if (*group == wanted && wanted != NO_GROUP)
            return true;
    return false;
}

int peer_identify(int socket_fd, Access access, Peer *out)
{
    struct ucred credentials;
    socklen_t size = sizeof(credentials);
    TRY(SYS(getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size)));
    AUTO_VEC Groups groups = {0};
    TRY(read_groups(socket_fd, credentials.gid, &groups));

    *out = (Peer){.uid = credentials.uid, .pid = credentials.pid, .level = LEVEL_ANYONE};
    if (credentials.uid == geteuid() || is_member(&groups, access.use_group))
        out->level = LEVEL_USE;
    if (credentials.uid == 0 || is_member(&groups, access.manage_group))
        out->level = LEVEL_MANAGE;
    return 0;
}

bool peer_shares_pids(const Peer *peer)
{
    if (peer->pid == 0)
        return false;
    char path[sizeof("/proc/-2147483648/ns/pid")];
    snprintf(path, sizeof(path), "/proc/%d/ns/pid", peer->pid);
    struct stat ours, theirs;
    if (stat("/proc/self/ns/pid", &ours) < 0 || stat(path, &theirs) < 0)
        return true;
    return ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

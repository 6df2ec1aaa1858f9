/* Who is at the other end of a connection, and what they may do. */
#pragma once

#include "daemon/settings/settings.h"

/* Each level may do all that the ones before it may. */
typedef enum Level {
    LEVEL_ANYONE, /* must learn nothing of other users, and no path */
    LEVEL_USE,    /* root, the daemon's own user and its group */
    LEVEL_MANAGE, /* root and ManageGroup= */
} Level;

typedef struct Peer {
    uid_t uid;
    pid_t pid; /* 0 if it is outside the daemon's pid namespace */
    Level level;
} Peer;

/* From the credentials and groups that the peer had when it connected. */
int peer_identify(int socket_fd, Access access, Peer *out);

/* False only where the peer is known to number processes differently. */
bool peer_shares_pids(const Peer *peer);

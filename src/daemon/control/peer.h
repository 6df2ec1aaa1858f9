/* Who is at the other end of a connection, and what they may do. */
#pragma once

#include "daemon/control/request.h"

#define NO_GROUP ((gid_t)-1)

typedef struct Access {
    gid_t use_group, manage_group; /* or NO_GROUP */
} Access;

/* From the credentials and groups that the peer had when it connected. */
int peer_identify(int socket_fd, Access access, Peer *out);

/* False only where the peer is known to number processes differently. */
bool peer_shares_pids(const Peer *peer);

/* Where the daemon keeps its snapshots and its history. */
#pragma once

#include "cli/daemon/client.h"

/*
 * Asks the daemon or, if it does not say, reads its settings. Returns 1 if it answered, and
 * `client` is then connected; or 0, or -ENOMEM.
 */
int daemon_find_folders(Client *client, Buffer *snapshots, Buffer *history);

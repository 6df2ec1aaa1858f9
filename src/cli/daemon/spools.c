#include "cli/daemon/spools.h"

#include <inttypes.h>
#include <stdio.h>

void daemon_spools_deinit(DaemonSpools *spools)
{
    VEC_FOREACH (spool, spools)
        closep(&spool->fd);
    VEC_DEINIT(spools);
}

static int add_if_readable(int *fd, DaemonSpools *out)
{
    SpoolSummary summary = {0};
    int r = spool_summarize(*fd, &summary, NULL);
    if (r == -ENODATA || r == -EBADMSG || r == -EPROTONOSUPPORT)
        return 0;
    TRY(r);
    return VEC_PUSH(out, (DaemonSpool){take_fd(fd), snapshot_name_of(&summary)});
}

int daemon_spools_fetch(Client *client, DaemonSpools *out, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    for (uint64_t after = 0;;) {
        char request[64];
        snprintf(request, sizeof(request), "spool after=%" PRIu64, after);
        int r = client_ask(client, request, &reply, error);
        if (r == -EINVAL || (r == 0 && words_number(&reply.values, "sequence", &after) < 0))
            return 0;
        TRY(r);
        r = add_if_readable(&reply.fd, out);
        if (r < 0)
            return ERROR(error, r, "cannot read the daemon's spool %" PRIu64 ": %m", after);
    }
}

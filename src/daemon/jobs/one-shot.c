#include "daemon/jobs/one-shot.h"

#include <poll.h>
#include <sys/mman.h>

enum {
    EXIT_SIGNAL_BASE = 128,
    TIMEOUT_MS = 300000 /* the largest window takes seconds, on a machine that is not starved */
};

int one_shot_new_file(Error *error)
{
    int fd = SYS(memfd_create("perfsnap-worker", MFD_CLOEXEC));
    return fd < 0 ? ERROR(error, fd, "cannot make a file in memory: %m") : fd;
}

int one_shot_run(const WorkerPlan *plan, int cancel_fd, Error *error)
{
    const char *name = worker_name(plan->part);
    CLEANUP(worker_kill) Worker worker = {0};
    TRY(worker_start(&worker, plan, error));

    struct pollfd watched[] = {{worker.pidfd, POLLIN, 0}, {cancel_fd, POLLIN, 0}};
    int r = SYS(TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), TIMEOUT_MS)));
    if (r == 0)
        return ERROR(error, -ETIME, "the %s hung, and was ended", name);
    if (r > 0)
        r = watched[1].revents ? -ECANCELED : worker_reap(&worker);
    if (r > EXIT_SIGNAL_BASE)
        return ERROR(error, -ECHILD, "the %s was ended by signal %d", name, r - EXIT_SIGNAL_BASE);
    return r < 0 ? ERROR(error, r, "cannot wait for the %s: %m", name) : r;
}

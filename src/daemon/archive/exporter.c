#include "daemon/archive/exporter.h"

#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/jobs/worker.h"

enum {
    EXIT_UNUSABLE_SPOOL = 3,
    EXIT_SIGNAL_BASE = 128,
    ATTEMPTS = 3,       /* a worker that was killed is likely to succeed the next time */
    TIMEOUT_MS = 300000 /* the largest window takes seconds, on a machine that is not starved */
};

/* Returns the exit status. */
static int await_worker(Worker *worker, int cancel_fd, Error *error)
{
    struct pollfd watched[] = {{worker->pidfd, POLLIN, 0}, {cancel_fd, POLLIN, 0}};
    int r = SYS(TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), TIMEOUT_MS)));
    if (r == 0)
        return ERROR(error, -ECHILD, "the exporter hung, and was ended");
    if (r > 0)
        r = watched[1].revents ? -ECANCELED : worker_reap(worker);
    return r < 0 ? ERROR(error, r, "cannot wait for the exporter: %m") : r;
}

static int run_once(int spool_fd, int xml_fd, int stderr_fd, bool gzip, int cancel_fd, Error *error)
{
    WorkerPlan plan = {
        .part = PART_EXPORTER,
        .arguments = (const char *const[]){gzip ? "--gzip" : NULL, NULL},
        .fds = (const int[]){spool_fd, xml_fd, stderr_fd},
        .fd_count = 3,
    };
    CLEANUP(worker_kill) Worker worker = {0};
    TRY(worker_start(&worker, &plan, error));
    return await_worker(&worker, cancel_fd, error);
}

static int explain_failure(int status, int stderr_fd, Error *error)
{
    if (status > EXIT_SIGNAL_BASE)
        return ERROR(error, -ECHILD, "the exporter was ended by signal %d",
                     status - EXIT_SIGNAL_BASE);

    int code = status == EXIT_UNUSABLE_SPOOL ? -EBADMSG : -EIO;
    char message[ERROR_MAX_BYTES] = {0};
    if (pread(stderr_fd, message, sizeof(message) - 1, 0) <= 0)
        return ERROR(error, code, "the exporter failed with status %d", status);
    message[strcspn(message, "\n")] = '\0';
    return ERROR(error, code, "%s", message);
}

int exporter_run(int spool_fd, bool gzip, int cancel_fd, Error *error)
{
    for (int attempt = 1;; attempt++) {
        AUTO_CLOSE int xml_fd = SYS(memfd_create("perfsnap-xml", MFD_CLOEXEC));
        AUTO_CLOSE int stderr_fd = SYS(memfd_create("perfsnap-stderr", MFD_CLOEXEC));
        if (xml_fd < 0 || stderr_fd < 0)
            return ERROR(error, MIN(xml_fd, stderr_fd), "cannot make a file in memory: %m");

        int status = TRY(run_once(spool_fd, xml_fd, stderr_fd, gzip, cancel_fd, error));
        if (status == EXIT_SUCCESS)
            return lseek(xml_fd, 0, SEEK_SET) < 0 ? negative_errno() : take_fd(&xml_fd);
        if (status <= EXIT_SIGNAL_BASE || attempt == ATTEMPTS)
            return explain_failure(status, stderr_fd, error);
    }
}

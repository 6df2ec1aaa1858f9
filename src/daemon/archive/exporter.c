#include "daemon/archive/exporter.h"

#include <string.h>

#include "daemon/jobs/one-shot.h"

enum { EXIT_UNUSABLE_INPUT = 3 };

typedef struct ExporterCall {
    const char *option; /* or NULL */
    int input_fd, cancel_fd;
    int columns_fd; /* or -1 */
} ExporterCall;

static int explain_failure(int status, int stderr_fd, Error *error)
{
    int code = status == EXIT_UNUSABLE_INPUT ? -EBADMSG : -EIO;
    char message[ERROR_MAX_BYTES] = {0};
    if (pread(stderr_fd, message, sizeof(message) - 1, 0) <= 0)
        return ERROR(error, code, "the exporter failed with status %d", status);
    message[strcspn(message, "\n")] = '\0';
    return ERROR(error, code, "%s", message);
}

static int run_once(const ExporterCall *call, Error *error)
{
    AUTO_CLOSE int output_fd = TRY(one_shot_new_file(error));
    AUTO_CLOSE int stderr_fd = TRY(one_shot_new_file(error));
    bool with_columns = call->columns_fd >= 0;
    const char *arguments[] = {"--columns", call->option, NULL};
    WorkerPlan plan = {
        .part = PART_EXPORTER,
        .arguments = with_columns ? arguments : arguments + 1,
        .fds = (const int[]){call->input_fd, output_fd, stderr_fd, call->columns_fd},
        .fd_count = 3 + with_columns,
    };
    int status = TRY(one_shot_run(&plan, call->cancel_fd, error));
    if (status != EXIT_SUCCESS)
        return explain_failure(status, stderr_fd, error);
    TRY(SYS(lseek(output_fd, 0, SEEK_SET)));
    return take_fd(&output_fd);
}

/* The columns may be what killed the exporter, and must not cost the snapshot. */
static int run_with_retries(ExporterCall *call, Error *error)
{
    int r = run_once(call, error);
    for (int attempt = 1; r == -ECHILD && attempt < ONE_SHOT_ATTEMPTS; attempt++) {
        closep(&call->columns_fd);
        lseek(call->input_fd, 0, SEEK_SET);
        r = run_once(call, error);
    }
    return r == -ETIME ? -ECHILD : r;
}

int exporter_run(int spool_fd, bool gzip, int cancel_fd, int *out_columns_fd, Error *error)
{
    int columns_fd = out_columns_fd ? one_shot_new_file(NULL) : -1;
    ExporterCall call = {gzip ? "--gzip" : NULL, spool_fd, cancel_fd, columns_fd};
    int xml_fd = run_with_retries(&call, error);
    if (xml_fd >= 0 && out_columns_fd && lseek(call.columns_fd, 0, SEEK_END) > 0)
        *out_columns_fd = take_fd(&call.columns_fd);
    closep(&call.columns_fd);
    return xml_fd;
}

int exporter_run_on_snapshot(int snapshot_fd, int cancel_fd, Error *error)
{
    return run_with_retries(&(ExporterCall){"--from-snapshot", snapshot_fd, cancel_fd, -1}, error);
}

int exporter_read_end(int snapshot_fd, uint64_t *out_end_ns, Error *error)
{
    ExporterCall call = {"--end-of-snapshot", snapshot_fd, -1, -1};
    AUTO_CLOSE int fd = TRY(run_with_retries(&call, error));
    return read(fd, out_end_ns, sizeof(*out_end_ns)) == sizeof(*out_end_ns) ? 0 : -EPROTO;
}

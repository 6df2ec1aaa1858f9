#include "daemon/archive/history-worker.h"

#include <stdio.h>

#include "common/base/io.h"
#include "common/protocol/protocol.h"
#include "common/worker/history-protocol.h"
#include "daemon/jobs/one-shot.h"

#define REPLY_MAX_BYTES (32 * MIB) /* room for a million missing snapshots */

static int read_row(const Words *row, HistoryReply *out)
{
    HistorySummary *summary = &out->summary;
    uint64_t number;
    if (words_number(row, "missing", &number) == 0)
        return VEC_PUSH(&out->missing, number);
    if (words_number(row, "step_seconds", &number) == 0 && summary->step_count < HISTORY_STEPS_MAX)
        summary->steps[summary->step_count++] =
            (HistoryReach){number, words_number_or_zero(row, "start_ns")};

    const char *path = words_value(row, "damaged") ?: words_value(row, "newer");
    if (path && summary->fault_count < HISTORY_FAULTS_MAX) {
        HistoryFault *fault = &summary->faults[summary->fault_count++];
        fault->is_newer = !words_value(row, "damaged");
        fault->bytes = words_number_or_zero(row, "bytes");
        snprintf(fault->path, sizeof(fault->path), "%s", path);
    }
    return 0;
}

static int read_reply(int reply_fd, int status, HistoryReply *out, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(SYS(lseek(reply_fd, 0, SEEK_SET)));
    TRY(io_read_to_end(reply_fd, REPLY_MAX_BYTES, &reply.text));
    if (reply_parse(&reply) < 0)
        return ERROR(error, -EPROTO, "the history worker ended with status %d, and no reply",
                     status);
    if (reply.code < 0)
        return ERROR(error, reply.code, "%s", reply.sentence);

    out->summary.bytes = words_number_or_zero(&reply.values, "bytes");
    out->maintenance_due = words_number_or_zero(&reply.values, "more");
    out->erased.start_ns = words_number_or_zero(&reply.values, "erased_start_ns");
    out->erased.end_ns = words_number_or_zero(&reply.values, "erased_end_ns");
    VEC_FOREACH (row, &reply.rows)
        TRY(read_row(row, out));
    return 0;
}

static int run_once(int folder_fd, const Words *arguments, int input_fd, HistoryReply *out,
                    Error *error)
{
    if (input_fd >= 0)
        TRY(SYS(lseek(input_fd, 0, SEEK_SET)));
    AUTO_CLOSE int reply_fd = TRY(one_shot_new_file(error));
    /* Not /dev/null, whose mode a worker that stays user 0 could change. */
    AUTO_CLOSE int unused_fd = TRY(one_shot_new_file(error));
    const int fds[] = {input_fd >= 0 ? input_fd : unused_fd, reply_fd,
                       unused_fd, [HISTORY_FOLDER_FD] = folder_fd};
    WorkerPlan plan = {PART_HISTORY, arguments->items, fds, ARRAY_LEN(fds)};
    int status = TRY(one_shot_run(&plan, -1, error));
    return read_reply(reply_fd, status, out, error);
}

int history_worker_run(int folder_fd, const TextList *arguments, int input_fd, HistoryReply *out,
                       Error *error)
{
    CLEANUP(words_deinit) Words words = {0};
    VEC_FOREACH (argument, arguments)
        TRY(VEC_PUSH(&words, *argument));
    TRY(VEC_PUSH(&words, NULL));

    int r = -ECHILD;
    for (int attempt = 0; r == -ECHILD && attempt < ONE_SHOT_ATTEMPTS; attempt++)
        r = run_once(folder_fd, &words, input_fd, out, error);
    return r == -ETIME ? -ECHILD : r;
}

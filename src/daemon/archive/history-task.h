/* One piece of work on the history. It blocks, so it runs on the history's thread. */
#pragma once

#include "daemon/archive/folders.h"
#include "daemon/archive/history-worker.h"
#include "daemon/archive/retention.h"

typedef enum HistoryTaskKind {
    TASK_CHECK_FOLDER, /* every other task begins with that too */
    TASK_ADD_WINDOW,
    TASK_ADD_SNAPSHOT,
    TASK_FIND_MISSING,
    TASK_MAINTAIN,
    TASK_FORGET,
} HistoryTaskKind;

typedef struct HistoryTask {
    HistoryTaskKind kind;
    Retention limits;
    int columns_fd;        /* of the window to add, or -1 */
    SnapshotName snapshot; /* to add */
    Span span;             /* to forget */
    bool is_import;        /* it serves the adding of earlier snapshots */

    bool made_folder;
    bool has_reply;
    HistoryReply reply;
    StoredSnapshots missing; /* oldest first */
} HistoryTask;

void history_task_deinit(HistoryTask *task);

/* `cancel_fd` turning readable ends the reading of a snapshot, but no write to the history. */
int history_task_run(HistoryTask *task, const Folders *folders, int cancel_fd, Error *error);

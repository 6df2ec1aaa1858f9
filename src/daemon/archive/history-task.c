#include "daemon/archive/history-task.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/disk.h"
#include "common/base/io.h"
#include "daemon/archive/exporter.h"
#include "daemon/archive/store.h"
#include "daemon/jobs/cpu-meter.h"
#include "daemon/jobs/one-shot.h"

void history_task_deinit(HistoryTask *task)
{
    closep(&task->columns_fd);
    VEC_DEINIT(&task->reply.missing);
    VEC_DEINIT(&task->missing);
}

static int add_number(TextList *arguments, const char *key, uint64_t value)
{
    char word[64];
    snprintf(word, sizeof(word), "%s=%" PRIu64, key, value);
    return text_list_add(arguments, word);
}

static int ask_worker(HistoryTask *task, int folder_fd, const char *verb, int input_fd,
                      Error *error)
{
    const Retention *limits = &task->limits;
    CLEANUP(text_list_deinit) TextList arguments = {0};
    TRY(text_list_add(&arguments, verb));
    TRY(add_number(&arguments, "keep_ns", limits->keep_ns));
    TRY(add_number(&arguments, "max_bytes", limits->max_bytes));
    TRY(add_number(&arguments, "keep_free_bytes", limits->keep_free_bytes));
    if (task->kind == TASK_ADD_WINDOW)
        TRY(text_list_add(&arguments, "maintain=yes"));
    if (task->kind == TASK_FORGET) {
        TRY(add_number(&arguments, "since_ns", task->span.start_ns));
        TRY(add_number(&arguments, "until_ns", task->span.end_ns));
    }
    TRY(history_worker_run(folder_fd, &arguments, input_fd, &task->reply, error));
    task->has_reply = true;
    return 0;
}

/* On a disk that is short of space the history must not grow, so it would erase to make room. */
static int check_free_space(const HistoryTask *task, int folder_fd, Error *error)
{
    DiskSpace disk = retention_measure_disk(folder_fd);
    if (disk.free_bytes >=
            disk_bytes_to_keep_free(task->limits.keep_free_bytes, disk.total_bytes) ||
        disk.total_bytes == 0)
        return 0;
    return ERROR(error, -ENOSPC,
                 "earlier snapshots wait, as the disk has less free than KeepFree=");
}

static int add_snapshot(HistoryTask *task, const Folders *folders, int folder_fd, int cancel_fd,
                        Error *error)
{
    TRY(check_free_space(task, folder_fd, error));
    FileName file = snapshot_name_format(&task->snapshot);
    AUTO_CLOSE int fd = SYS(
        openat(folders->snapshots_fd, file.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (fd == -ENOENT)
        return 0;
    if (fd < 0)
        return ERROR(error, fd, "cannot open %s: %m", file.text);
    task->columns_fd = TRY(exporter_run_on_snapshot(fd, cancel_fd, error));
    return ask_worker(task, folder_fd, "add", task->columns_fd, error);
}

static int write_names(const StoredSnapshot *snapshots, size_t count, int fd)
{
    CLEANUP(buffer_deinit) Buffer names = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&names, "%s\n", snapshot_name_format(&snapshots[i].name).text);
    TRY(buffer_status(&names));
    return io_write_all(fd, names.data, names.size);
}

static int find_missing(HistoryTask *task, const Folders *folders, int folder_fd, Error *error)
{
    AUTO_VEC StoredSnapshots all = {0};
    int r = store_list(folders, &all);
    if (r < 0)
        return ERROR(error, r, "cannot read %s/snapshots: %m", folders->path);

    /* The history would only erase those again that are older than it keeps. */
    Retention by_age = {.keep_ns = task->limits.keep_ns, .max_bytes = UINT64_MAX};
    size_t first = retention_count_expired(&by_age, all.items, all.count, (DiskSpace){0});
    size_t count = all.count - first;

    AUTO_CLOSE int names_fd = TRY(one_shot_new_file(error));
    if (count > 0)
        TRY(write_names(all.items + first, count, names_fd));
    TRY(ask_worker(task, folder_fd, "missing", names_fd, error));
    VEC_FOREACH (line, &task->reply.missing)
        if (*line < count)
            TRY(VEC_PUSH(&task->missing, all.items[first + *line]));
    return 0;
}

int history_task_run(HistoryTask *task, const Folders *folders, int cancel_fd, Error *error)
{
    /* Work that is done only once does not count against the CPU budget. */
    cpu_meter_switch(!task->is_import && task->kind != TASK_FORGET);
    bool is_on = task->limits.max_bytes > 0;
    AUTO_CLOSE int folder_fd = folders_open_history(folders, is_on ? &task->made_folder : NULL);
    if (folder_fd == -ENOENT && !is_on)
        return 0;
    if (folder_fd < 0)
        return ERROR(error, folder_fd, "cannot open it: %m");

    switch (task->kind) {
    case TASK_ADD_WINDOW:
        return ask_worker(task, folder_fd, "add", task->columns_fd, error);
    case TASK_ADD_SNAPSHOT:
        return add_snapshot(task, folders, folder_fd, cancel_fd, error);
    case TASK_FIND_MISSING:
        return find_missing(task, folders, folder_fd, error);
    case TASK_MAINTAIN:
        return ask_worker(task, folder_fd, "maintain", -1, error);
    case TASK_FORGET:
        return ask_worker(task, folder_fd, "forget", -1, error);
    default:
        return 0;
    }
}

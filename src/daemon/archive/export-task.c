#include "daemon/archive/export-task.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/log.h"

enum { CRASHES_MAX = 8 }; /* a spool that the exporter fails on this often is taken for damaged */

void export_task_deinit(ExportTask *task)
{
    erasure_deinit(&task->erasure);
    closep(&task->columns_fd);
    closep(&task->window.memory_fd);
    closep(&task->window.held_fd);
    VEC_DEINIT(&task->losses);
    closep(&task->snapshot_fd);
}

static int open_spool(const Folders *folders, uint64_t sequence, int memory_fd)
{
    if (memory_fd >= 0)
        return SYS(fcntl(memory_fd, F_DUPFD_CLOEXEC, 0));
    return SYS(openat(folders->spool_fd, spool_name_format(sequence).text,
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

static int list_samples(int spool_fd, LostSamplesList *out)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(spool_load(spool_fd, &profile, NULL));
    VEC_FOREACH (cpu, &profile.cpus) {
        LostSamples lost = {.cpu = cpu->cpu, .samples = cpu->samples, .lost = cpu->lost};
        snprintf(lost.event, sizeof(lost.event), "%s",
                 profile_text(&profile, profile.events.items[cpu->event].name));
        TRY(VEC_PUSH(out, lost));
    }
    return 0;
}

int lost_samples_read(const Folders *folders, uint64_t sequence, int memory_fd,
                      LostSamplesList *out)
{
    AUTO_CLOSE int spool_fd = TRY(open_spool(folders, sequence, memory_fd));
    return list_samples(spool_fd, out);
}

/* A spool that was taken from its folder lives on by its descriptor, as one in memory does. */
static void release_held_spool(const Folders *folders, PendingSpool *window)
{
    AUTO_CLOSE int fd = take_fd(&window->held_fd);
    struct stat status;
    if (fd < 0 ||
        disk_is_same_file(folders->spool_fd, spool_name_format(window->sequence).text, fd) ||
        fstat(fd, &status) < 0)
        return;
    window->memory_fd = take_fd(&fd);
    window->memory_bytes = (uint64_t)status.st_size;
}

static int export_window(ExportTask *task, SnapshotStore *store, int cancel_fd)
{
    const Folders *folders = store_folders(store);
    uint64_t sequence = task->window.sequence;
    int r = store_renew_folders(store, &task->error);
    release_held_spool(folders, &task->window);
    TRY(r);
    AUTO_CLOSE int spool_fd = open_spool(folders, sequence, task->window.memory_fd);
    if (spool_fd == -ENOENT)
        return ERROR(&task->error, -EBADMSG, "its spool was removed");
    if (spool_fd < 0)
        return ERROR(&task->error, spool_fd, "cannot open its spool: %m");

    r = store_add(store, sequence, spool_fd, cancel_fd, &task->name,
                  task->wants_columns ? &task->columns_fd : NULL, &task->error);
    if (r == -ECHILD && ++task->window.crashes == CRASHES_MAX) {
        folders_set_aside(folders, folders->spool_fd, spool_name_format(sequence).text,
                          task->error.text);
        r = -EBADMSG;
    }
    if (r == -EBADMSG)
        task->losses_known = list_samples(spool_fd, &task->losses) == 0;
    TRY(r);
    task->snapshot_fd = openat(folders->snapshots_fd, task->name.text, O_RDONLY | O_CLOEXEC);
    return 0;
}

void export_task_run(ExportTask *task, SnapshotStore *store, int cancel_fd)
{
    if (task->has_window)
        task->code = export_window(task, store, cancel_fd);
    else if (erasure_is_asked_for(&task->erasure))
        task->code = task->code ?: erasure_run(&task->erasure, store, &task->error);
    else if (store_renew_folders(store, &task->error) < 0)
        log_warning(0, "%s", task->error.text);
    store_prune(store, &task->retention);
    task->snapshots = store_stats(store);
}

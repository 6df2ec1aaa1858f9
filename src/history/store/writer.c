#include "history/store/writer.h"

#include <fcntl.h>

#include "common/base/disk.h"
#include "history/store/writer-state.h"

#define LOCK_NAME "/.lock"

int history_writer_open(const char *folder, HistoryWriter **out, Error *error)
{
    TRY(layout_check_folder(folder, error));
    CLEANUP(history_writer_freep) HistoryWriter *writer = TRY_ALLOC(calloc(1, sizeof(*writer)));
    writer->lock_fd = -1;
    writer->folder = TRY_ALLOC(strdup(folder));
    int r = disk_make_folders(folder, 0750);
    if (r > 0)
        disk_sync_parent(folder);
    if (r >= 0)
        r = writer->lock_fd = disk_lock(AT_FDCWD, path_with_suffix(folder, LOCK_NAME).text);
    if (r == -EWOULDBLOCK)
        return ERROR(error, -EBUSY, "another process is writing to the history in %s", folder);
    if (r < 0)
        return ERROR(error, r, "cannot write a history in %s: %m", folder);

    bool was_cached = inventory_load(&writer->inventory, folder);
    TRY(writer_scan(writer, error));
    if (!was_cached)
        writer->inventory.progress.ceiling_bytes = inventory_bytes(&writer->inventory);
    *out = TAKE(writer);
    return 0;
}

void history_writer_free(HistoryWriter *writer)
{
    if (!writer)
        return;
    writer_save(writer);
    closep(&writer->lock_fd);
    stretch_deinit(&writer->stretch);
    inventory_deinit(&writer->inventory);
    free(writer->folder);
    free(writer);
}

HistoryLimits history_last_limits(const HistoryWriter *writer)
{
    const MaintenanceState *last = &writer->inventory.progress;
    return (HistoryLimits){.keep_ns = last->keep_ns, .max_bytes = last->max_bytes};
}

int history_stats(HistoryWriter *writer, HistoryStats *stats, Error *error)
{
    TRY(writer_read_unread(writer, error));
    *stats = (HistoryStats){.has_aged_out = writer->has_aged_out};
    VEC_FOREACH (entry, &writer->inventory.entries)
        stats->bytes += entry->summary.bytes;

    uint64_t start_ns = UINT64_MAX;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        VEC_FOREACH (entry, &writer->inventory.entries)
            if (entry->summary.kind == STRETCH_SOUND && entry->summary.levels[level].count > 0)
                start_ns = MIN(start_ns, entry->summary.levels[level].start_ns);
        stats->steps[level].step_seconds = MAX(level_seconds(level), 1);
        stats->steps[level].start_ns = start_ns == UINT64_MAX ? 0 : start_ns;
    }
    return 0;
}

void history_visit_faults(const HistoryWriter *writer, HistoryFaultVisitor *visit, void *context)
{
    VEC_FOREACH (entry, &writer->inventory.entries) {
        bool is_newer = entry->summary.kind == STRETCH_FOREIGN && entry->summary.is_newer;
        if (is_newer || entry->summary.kind == STRETCH_DAMAGED)
            visit(context, writer_path_of(writer, entry).text, entry->summary.bytes, is_newer);
    }
}

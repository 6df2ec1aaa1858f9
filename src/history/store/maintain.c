#include "history/store/maintain.h"

#include <sys/statvfs.h>

#include "common/base/disk.h"
#include "history/store/ageing.h"
#include "history/store/writer.h"

/* Each window pays for reading this much again, which goes round 2 GB in three days. */
#define VERIFY_BYTES_PER_WINDOW (512 * KIB)
#define VERIFY_PIECE_BYTES (16 * MIB)

static int expire(Stretch *stretch, uint64_t expired_ns, Error *error)
{
    AUTO_VEC StoredPartList parts = {0};
    uint64_t recorded_ns = 0;
    VEC_FOREACH (part, &stretch->contents.parts) {
        if (part->is_sums)
            continue;
        recorded_ns += part_recorded_ns(&stretch->contents, part);
        if (recorded_ns > expired_ns)
            break;
        TRY(VEC_PUSH(&parts, *part));
    }
    return stretch_erase(stretch, &parts, error);
}

/* Counts a stretch's failures in a row, and returns the result. A full disk is not its fault. */
static int count_failure(HistoryWriter *writer, const StretchName *name, int result)
{
    InventoryEntry *entry = inventory_find(&writer->inventory, name);
    if (entry && result != -ENOSPC && result != -EDQUOT) {
        entry->summary.failures = result < 0 ? entry->summary.failures + 1 : 0;
        writer->is_unsaved = true;
    }
    return result;
}

static int age(HistoryWriter *writer, const AgeingTask *task, uint64_t max_bytes, Error *error)
{
    StretchName name = task->entry->name;
    TRY(writer_read_stretch(writer, name, error));
    Stretch *stretch = &writer->stretch;
    Slot slot;
    int r = 0;
    if (task->action == AGEING_EXPIRE)
        r = expire(stretch, task->expired_ns, error);
    else if (contents_find_coarsenable(&stretch->contents, task->level, &slot))
        r = stretch_coarsen(stretch, slot,
                            ageing_stacks_max(&writer->inventory, max_bytes, slot.level), error);
    return writer_note_result(writer, name, r, error);
}

/* On a disk that is short of space the history stops growing, but does not shrink. */
static uint64_t size_limit(HistoryWriter *writer, const HistoryLimits *limits)
{
    struct statvfs disk;
    if (statvfs(writer->folder, &disk) < 0)
        return limits->max_bytes;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t wanted_bytes =
        disk_bytes_to_keep_free(limits->keep_free_bytes, (uint64_t)disk.f_blocks * disk.f_frsize);
    uint64_t bytes = inventory_bytes(&writer->inventory);
    MaintenanceState *progress = &writer->inventory.progress;
    if (free_bytes >= wanted_bytes) {
        progress->ceiling_bytes = bytes;
        return limits->max_bytes;
    }
    uint64_t fitting_bytes = bytes - MIN(bytes, wanted_bytes - free_bytes);
    return MIN(limits->max_bytes, MAX(progress->ceiling_bytes, fitting_bytes));
}

static int age_next(HistoryWriter *writer, const HistoryLimits *limits, Error *error)
{
    AgeingTask task = ageing_for_time(&writer->inventory, limits->keep_ns);
    if (!task.action) {
        task =
            ageing_for_size(&writer->inventory, size_limit(writer, limits), writer->is_shrinking);
        writer->is_shrinking = task.action != AGEING_NOTHING;
    }
    if (!task.action)
        return 0;
    StretchName name = task.entry->name;
    writer->has_aged_out |= (task.action == AGEING_DELETE || task.action == AGEING_EXPIRE) &&
                            summary_recorded_ns(&task.entry->summary) > 0;
    if (task.action == AGEING_DELETE)
        TRY(writer_delete_file(writer, task.entry, error));
    else
        TRY(count_failure(writer, &name, age(writer, &task, limits->max_bytes, error)));
    return 1;
}

static int sum(HistoryWriter *writer, StretchName name, bool is_filling, Error *error)
{
    TRY(writer_read_stretch(writer, name, error));
    const Contents *contents = &writer->stretch.contents;
    Slot slot;
    if (!contents_find_unsummed(contents, is_filling ? contents_last_entered(contents) : NULL,
                                &slot))
        return 0;
    return writer_note_result(writer, name, stretch_sum(&writer->stretch, slot, error), error);
}

static int sum_next(HistoryWriter *writer, Error *error)
{
    VEC_FOREACH (entry, &writer->inventory.entries) {
        StretchSummary summary = entry->summary;
        if (summary.kind != STRETCH_SOUND || summary_is_stuck(&summary) ||
            !(summary.is_filling ? summary.lacks_early_sums : summary.lacks_sums))
            continue;
        StretchName name = entry->name;
        TRY(count_failure(writer, &name, sum(writer, name, summary.is_filling, error)));
        return 1;
    }
    return 0;
}

int maintain_sums(HistoryWriter *writer, Error *error)
{
    int r;
    do
        r = sum_next(writer, error);
    while (r > 0 || is_gone(r) || is_foreign(r));
    return r;
}

/* The stretches take turns to be verified, each once enough windows have paid for it. */
static void start_verifying(Inventory *inventory)
{
    if (inventory->entries.count == 0)
        return;
    MaintenanceState *progress = &inventory->progress;
    StretchSummary *next =
        &inventory->entries.items[progress->verify_turn % inventory->entries.count].summary;
    if (progress->windows_since_verifying > next->bytes / VERIFY_BYTES_PER_WINDOW + 1) {
        progress->windows_since_verifying = 0;
        progress->verify_turn++;
        next->is_verifying = true;
        next->failures = 0;
    }
}

static int verify(HistoryWriter *writer, InventoryEntry *entry, Error *error)
{
    writer->stretch_state = 0;
    TRY(writer_read_stretch(writer, entry->name, error));
    StretchSummary *summary = &entry->summary;
    int r = stretch_verify(&writer->stretch, &summary->next_to_verify, VERIFY_PIECE_BYTES, error);
    if (r == 0) {
        summary->is_verifying = false;
        summary->next_to_verify = 0;
    }
    return writer_note_result(writer, entry->name, r, error);
}

static int verify_next(HistoryWriter *writer, Error *error)
{
    start_verifying(&writer->inventory);
    VEC_FOREACH (entry, &writer->inventory.entries) {
        const StretchSummary *summary = &entry->summary;
        if (summary->kind != STRETCH_SOUND || !summary->is_verifying || summary_is_stuck(summary))
            continue;
        StretchName name = entry->name;
        TRY(count_failure(writer, &name, verify(writer, entry, error)));
        return 1;
    }
    return 0;
}

/* What aged out under smaller limits may enter again. */
static void note_limits(HistoryWriter *writer, const HistoryLimits *limits)
{
    MaintenanceState *progress = &writer->inventory.progress;
    if (limits->keep_ns > progress->keep_ns || limits->max_bytes > progress->max_bytes)
        inventory_drop_aged_out(&writer->inventory);
    progress->keep_ns = limits->keep_ns;
    progress->max_bytes = limits->max_bytes;
}

int history_maintain(HistoryWriter *writer, const HistoryLimits *limits, Error *error)
{
    if (!writer->is_scanned)
        TRY(writer_scan(writer, error));
    TRY(writer_read_unread(writer, error));
    note_limits(writer, limits);
    int r = verify_next(writer, error) ?: age_next(writer, limits, error) ?: sum_next(writer, error);
    if (is_gone(r) || is_foreign(r))
        return 1;
    if (r <= 0) {
        writer->is_scanned = false;
        writer_save(writer);
    }
    return r;
}

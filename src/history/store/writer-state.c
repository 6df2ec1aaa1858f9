#include "history/store/writer-state.h"

#include <stdio.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/log.h"

int writer_scan(HistoryWriter *writer, Error *error)
{
    TRY(inventory_scan(&writer->inventory, writer->folder, error));
    writer->is_scanned = true;
    return 0;
}

Path writer_path_of(const HistoryWriter *writer, const InventoryEntry *entry)
{
    return entry->summary.kind == STRETCH_DAMAGED
               ? layout_damaged_path(writer->folder, &entry->name, entry->summary.damaged_number)
               : layout_path(writer->folder, &entry->name, "");
}

void writer_save(HistoryWriter *writer)
{
    if (TAKE(writer->is_unsaved))
        inventory_save(&writer->inventory, writer->folder);
}

/* The last number is used again if all are taken. */
static Path choose_damaged_path(const char *folder, const StretchName *name)
{
    unsigned number = 0;
    while (number + 1 < DAMAGED_MAX_FILES &&
           access(layout_damaged_path(folder, name, number).text, F_OK) == 0)
        number++;
    return layout_damaged_path(folder, name, number);
}

/* Its log goes with it. Gives -EBADMSG once it has succeeded. */
static int set_aside(HistoryWriter *writer, const StretchName *name, Error *error)
{
    Path path = layout_path(writer->folder, name, "");
    Path aside = choose_damaged_path(writer->folder, name);
    if (rename(path.text, aside.text) < 0)
        return ERROR(error, negative_errno(), "cannot set the damaged %s aside: %m", path.text);
    rename(path_with_suffix(path.text, SUFFIX_LOG).text,
           path_with_suffix(aside.text, SUFFIX_LOG).text);
    log_warning(0, "%s; it is set aside as %s", error ? error_text(error, -EBADMSG) : path.text,
                aside.text);
    TRY(writer_scan(writer, error));
    return -EBADMSG;
}

static void leave_alone(InventoryEntry *entry, int code, const Error *cause)
{
    if (!entry || entry->summary.kind == STRETCH_FOREIGN)
        return;
    entry->summary.kind = STRETCH_FOREIGN;
    entry->summary.is_newer = code == -EPROTONOSUPPORT;
    if (cause && !entry->summary.is_newer)
        log_warning(0, "%s", error_text(cause, code));
}

int writer_note_result(HistoryWriter *writer, StretchName name, int result, Error *error)
{
    InventoryEntry *entry = inventory_find(&writer->inventory, &name);
    writer->is_unsaved = true;
    writer->stretch_state = 0;
    if (result >= 0) {
        summary_update(&entry->summary, writer->stretch.path.text, &writer->stretch.contents);
        writer->stretch_state = entry->summary.state;
        /* One that was copied from another history may lack its mark. */
        layout_mark_if_long(writer->folder, &name, entry->summary.span.end_ns, NULL);
    } else if (result == -ENOENT) {
        inventory_remove(&writer->inventory, entry);
    } else if (result == -EBADMSG) {
        result = set_aside(writer, &name, error);
    }
    if (is_foreign(result))
        leave_alone(inventory_find(&writer->inventory, &name), result, error);
    return result;
}

int writer_read_stretch(HistoryWriter *writer, StretchName name, Error *error)
{
    Path path = layout_path(writer->folder, &name, "");
    StretchSummary *summary = &inventory_find(&writer->inventory, &name)->summary;
    uint64_t state = database_state(path.text);
    if (state == writer->stretch_state && summary->kind == STRETCH_SOUND)
        return 0;
    summary->is_verifying |= state != summary->state;

    stretch_deinit(&writer->stretch);
    writer->stretch.path = path;
    int r = database_read_contents(path.text, &writer->stretch.contents, error);
    if (r >= 0 && database_has_log(path.text))
        database_recover(path.text, NULL); /* on a full disk the log stays, and is read as it is */
    return writer_note_result(writer, name, r, error);
}

int writer_read_if_present(HistoryWriter *writer, StretchName name, Error *error)
{
    if (!inventory_find(&writer->inventory, &name))
        return 0;
    int r = writer_read_stretch(writer, name, error);
    return r >= 0 ? 1 : is_gone(r) ? 0 : r;
}

int writer_read_unread(HistoryWriter *writer, Error *error)
{
    for (size_t i = 0; i < writer->inventory.entries.count; i++) {
        InventoryEntry *entry = &writer->inventory.entries.items[i];
        if (entry->summary.kind != STRETCH_UNREAD)
            continue;
        int r = writer_read_stretch(writer, entry->name, error);
        if (is_gone(r))
            i = SIZE_MAX;   /* the entries have moved, so it starts again */
        else if (r == -EIO) /* one that the disk cannot give must not stop the others */
            leave_alone(entry, r, error);
        else if (!is_foreign(r))
            TRY(r);
    }
    return 0;
}

int writer_create_stretch(HistoryWriter *writer, StretchName name, Error *error)
{
    Path host = layout_host_path(writer->folder, name.host);
    int r = SYS(mkdir(host.text, 0777));
    if (r >= 0)
        r = disk_sync(writer->folder);
    if (r < 0 && r != -EEXIST)
        return ERROR(error, r, "cannot make %s: %m", host.text);
    Path path = layout_path(writer->folder, &name, "");
    if (access(path.text, F_OK) < 0)
        TRY(database_create(path.text, error));
    StretchSummary *summary =
        &TRY_ALLOC(inventory_add(&writer->inventory, &name, STRETCH_UNREAD))->summary;
    summary->state = database_state(path.text);
    return writer_read_stretch(writer, name, error);
}

int writer_delete_file(HistoryWriter *writer, InventoryEntry *entry, Error *error)
{
    InventoryEntry deleted = *entry;
    bool is_damaged = deleted.summary.kind == STRETCH_DAMAGED;
    Path path = writer_path_of(writer, entry);
    if (unlink(path.text) < 0 && errno != ENOENT) {
        int r = ERROR(error, negative_errno(), "cannot delete %s: %m", path.text);
        if (is_foreign(r))
            leave_alone(entry, r, error);
        return r;
    }
    unlink(path_with_suffix(path.text, SUFFIX_LOG).text);
    unlink(path_with_suffix(path.text, SUFFIX_LONG).text);
    disk_sync_parent(path.text);
    rmdir(layout_host_path(writer->folder, deleted.name.host).text);
    inventory_remove(&writer->inventory, entry);
    writer->is_unsaved = true;
    return is_damaged
               ? 0
               : inventory_note_aged_out(&writer->inventory, &deleted.name, deleted.summary.span);
}

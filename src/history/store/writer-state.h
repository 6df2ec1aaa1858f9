/*
 * What the files behind writer.h share. The writer works on one stretch at a time, and notes in the
 * inventory what became of it. Any of these functions may move the inventory's entries.
 */
#pragma once

#include "history/store/inventory.h"
#include "history/store/stretch.h"

typedef struct HistoryWriter {
    char *folder;
    int lock_fd;
    Inventory inventory;
    Stretch stretch;        /* the current one */
    uint64_t stretch_state; /* see database_state(); 0 if it must be read again */
    bool is_unsaved;        /* the inventory */
    bool is_scanned;        /* since history_maintain() last found nothing to do */
    bool is_shrinking;
    bool has_aged_out; /* see HistoryStats */
} HistoryWriter;

/* The stretch has been set aside or deleted, and has left the inventory. */
static inline bool is_gone(int code)
{
    return code == -EBADMSG || code == -ENOENT;
}

/* The stretch is a newer release's or another user's, and is left alone from now on. */
static inline bool is_foreign(int code)
{
    return code == -EPROTONOSUPPORT || code == -EACCES || code == -EPERM || code == -EISDIR;
}

int writer_scan(HistoryWriter *writer, Error *error);
void writer_save(HistoryWriter *writer);
Path writer_path_of(const HistoryWriter *writer, const InventoryEntry *entry);

/* Makes a stretch of the inventory the current one. */
int writer_read_stretch(HistoryWriter *writer, StretchName name, Error *error);

/* The same, returning 1, or 0 if there is no such stretch or it has just been set aside. */
int writer_read_if_present(HistoryWriter *writer, StretchName name, Error *error);

/* Leaves no entry STRETCH_UNREAD. */
int writer_read_unread(HistoryWriter *writer, Error *error);

/* Makes a new stretch the current one. */
int writer_create_stretch(HistoryWriter *writer, StretchName name, Error *error);

/* Notes the result of work on the current stretch, and returns it. It sets a damaged one aside. */
int writer_note_result(HistoryWriter *writer, StretchName name, int result, Error *error);

int writer_delete_file(HistoryWriter *writer, InventoryEntry *entry, Error *error);

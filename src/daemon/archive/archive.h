/*
 * Turns the always-on recording's windows into snapshots, one at a time, on a thread of its own.
 * Windows that fail wait in a bounded backlog, and are tried again. All of these calls, and the
 * hooks, run on the event loop's thread. Only archive_new() and archive_free() block.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/archive/erase.h"
#include "daemon/archive/export-task.h"
#include "daemon/archive/spools.h"
#include "daemon/archive/store.h"

typedef struct Archive Archive;

typedef struct ArchiveOutcome {
    uint64_t sequence;
    int code;
    const char *text; /* the snapshot's name, or else the cause of the failure */
    int fd;           /* the snapshot, for reading, which the hook must copy to keep; or -1 */
} ArchiveOutcome;

typedef struct ArchiveHooks {
    /* After each try at a snapshot, and with sequence 0 after other work on the disk. */
    void (*tried)(void *context, const ArchiveOutcome *outcome);

    /* A snapshot is on the disk. The hook must copy its columns to keep them; they may be -1. */
    void (*written)(void *context, int columns_fd);

    /* archive_erase() is done. */
    void (*erased)(void *context, int code, const Erasure *erasure, const Error *error);

    /* A spool was abandoned, and these must be counted as lost. */
    void (*lost)(void *context, const LostSamplesList *losses);

    void *context;
} ArchiveHooks;

/* Takes what `folders` holds. It blocks. Spools left over join the backlog. */
int archive_new(Archive **out, sd_event *loop, Folders *folders, ArchiveHooks hooks, Error *error);

/* Waits for its threads, so call it after the loop has ended. Spools on the disk stay there. */
void archive_free(Archive *archive);

const Folders *archive_folders(const Archive *archive);

/* Applies it in the background, and after each snapshot. Nothing is exported before this. */
void archive_set_retention(Archive *archive, Retention retention);

/* Whether the exporter also writes each window's columns, for the history. */
void archive_want_columns(Archive *archive, bool wanted);

/* Erases a span from the snapshots, and from the spools up to `last_sequence`. One at a time. */
void archive_erase(Archive *archive, Span span, uint64_t last_sequence);

/* The highest number that a window has had, also before this start. */
uint64_t archive_last_sequence(const Archive *archive);

/*
 * Takes over `spool_fd`: SEQUENCE.spool, or a file in memory. The hooks may run before it returns.
 */
void archive_submit(Archive *archive, uint64_t sequence, int spool_fd);

/* Fills empty `Spools`. */
int archive_get_spools(const Archive *archive, Spools *out);

/* Gives the windows that failed one more try, without waiting. */
void archive_retry_now(Archive *archive);

/* Whether no work is under way or due. Windows that failed may still wait for their retry. */
bool archive_is_idle(const Archive *archive);

typedef struct ArchiveStats {
    SnapshotStats snapshots;
    uint64_t written, failures, abandoned; /* since the start */
    uint64_t backlog;
    Error failure; /* the last one, until the backlog is empty */
} ArchiveStats;

const ArchiveStats *archive_stats(const Archive *archive);

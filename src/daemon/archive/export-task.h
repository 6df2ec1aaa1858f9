/* The archive's work on the disk, which blocks. */
#pragma once

#include "daemon/archive/backlog.h"
#include "daemon/archive/erase.h"
#include "daemon/archive/store.h"
#include "daemon/events/event.h"

/* The samples of one event and CPU in a spool that will never be a snapshot. */
typedef struct LostSamples {
    char event[sizeof(((Event *)NULL)->name)];
    uint32_t cpu;
    uint64_t samples, lost; /* those that its spool held, and those that were lost before */
} LostSamples;

typedef VEC(LostSamples) LostSamplesList;

/* Erases a span or exports a window, if it has either, and prunes. */
typedef struct ExportTask {
    bool has_window, wants_columns;
    PendingSpool window;
    Erasure erasure;
    Retention retention;

    int code; /* one that is set beforehand keeps the span from being erased */
    Error error;
    FileName name;
    int snapshot_fd, columns_fd; /* -1 beforehand */
    LostSamplesList losses;      /* if the spool is damaged */
    bool losses_known;
    SnapshotStats snapshots;
} ExportTask;

void export_task_deinit(ExportTask *task);

/* `cancel_fd` turning readable ends the exporter. */
void export_task_run(ExportTask *task, SnapshotStore *store, int cancel_fd);

/* Lists the samples of the spool in `memory_fd` or, for -1, of that in the folder. */
int lost_samples_read(const Folders *folders, uint64_t sequence, int memory_fd,
                      LostSamplesList *out);

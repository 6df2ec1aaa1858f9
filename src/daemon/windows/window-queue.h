/*
 * A recording's windows, oldest first. The newest is open and takes samples. The others have ended,
 * and wait in turn for their pending samples, their names, their machine code and the disk. Each
 * wait has a timeout. Finished windows leave the queue in order, as spools.
 */
#pragma once

#include "daemon/stacks/symbolizer-client.h"
#include "daemon/windows/flush.h"
#include "daemon/windows/recent.h"

/* Long enough for a symbolizer to hang, be replaced and answer. Then the names stay blank. */
#define WINDOW_SYMBOLS_TIMEOUT_NS (30 * NS_PER_S)

/* Long enough for a stalled disk to recover. Then the window's samples count as lost. */
#define WINDOW_DISK_TIMEOUT_NS (300 * NS_PER_S)

typedef struct WindowQueuePlan {
    const RecordingOptions *options;
    const SpoolHeader *header;
    Files *files;
    SymbolizerClient *symbolizers;
    LineageTracker *lineage;
    RecordingStats *stats;
    int spool_dir_fd; /* or -1 for spools in memory */
} WindowQueuePlan;

typedef struct WindowQueue {
    WindowQueuePlan plan;
    Pool *spool_pool;
    Window *oldest;
    Window *open;         /* NULL before the first and after the last */
    VEC(RingLabel) rings; /* every window has counts for these, in this order */
    uint64_t last_id;
    uint64_t table_made_ns; /* when the open window's OffsetTable was created */
    bool has_finished_one;
    Recent recent;
    BudgetLevel budget_level;
} WindowQueue;

/* The queue needs a deinit even if this fails. */
int window_queue_init(WindowQueue *queue, const WindowQueuePlan *plan, Mailbox *mailbox);
void window_queue_deinit(WindowQueue *queue);

/* Notes the level in each window that it affects. From BUDGET_NO_LINES up, no code is read. */
void window_queue_set_budget_level(WindowQueue *queue, BudgetLevel level);

size_t window_queue_bytes(const WindowQueue *queue);

/*
 * Keeps the names and code that have yet to come within `spare_bytes`, with their part of the
 * spool. A window that goes without some has REDUCED_DETAIL.
 */
void window_queue_limit_names(WindowQueue *queue, size_t spare_bytes);

/* Returns the position of the counts for a ring's event and CPU, or -ENOMEM. */
int window_queue_add_ring(WindowQueue *queue, RingLabel label);

/* Ends the open window, if there is one, and opens another. After a failure it stays open. */
int window_queue_cut(WindowQueue *queue, uint64_t sequence, uint64_t now_ns, uint64_t epoch_ns);

/* Ends the open window, and opens none. */
void window_queue_stop(WindowQueue *queue, uint64_t now_ns);

/*
 * Counts the `samples` of a discarded spool, and those that it had `lost`, as lost in the open
 * window: on that event and CPU, or else on another one. The statistics have the latter already.
 */
void window_queue_count_as_lost(WindowQueue *queue, uint32_t event, uint32_t cpu, uint64_t samples,
                                uint64_t lost);

/* Flushes the open window, and requests the names and code that it lacks. */
void window_queue_flush(WindowQueue *queue, uint64_t now_ns);

/* Moves the ended windows through their phases, as far as they can go. */
void window_queue_advance(WindowQueue *queue, uint64_t now_ns);

typedef struct FinishedWindow {
    uint64_t sequence;
    int spool_fd; /* the caller's to close; -1 if the spool could not be kept */
    bool last;
} FinishedWindow;

/* Removes the oldest window and returns true, if it is finished. */
bool window_queue_pop(WindowQueue *queue, uint64_t now_ns, FinishedWindow *out);

static inline bool window_queue_has_ended_windows(const WindowQueue *queue)
{
    return queue->oldest != queue->open;
}

/*
 * Keeps the history filled and within its limits, one task at a time, on a thread of its own.
 *
 * A window is offered only once its snapshot is on the disk, so nothing here has to succeed. After
 * any failure, and at each start, the history is compared with the snapshots, and what it lacks
 * enters from there.
 *
 * All of these calls, and the hooks, run on the event loop's thread. Only history_keeper_free()
 * blocks.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/archive/history-task.h"

typedef struct HistoryKeeper HistoryKeeper;

typedef struct HistoryHooks {
    void (*changed)(void *context); /* its status has */

    /* history_keeper_forget() is done. `erased` is all zeros if nothing went. */
    void (*erased)(void *context, int code, Span erased, const Error *error);

    void *context;
} HistoryHooks;

/* `folders` must outlive it. It is off until it has limits. */
int history_keeper_new(HistoryKeeper **out, sd_event *loop, const Folders *folders,
                       HistoryHooks hooks);

/*
 * Waits a few seconds for a write under way, so call it after the loop has ended. Returns false if
 * its thread hangs, and may still use `folders`.
 */
bool history_keeper_free(HistoryKeeper *keeper);

/* A `max_bytes` of 0 turns it off, and leaves its files as they are. */
void history_keeper_set_limits(HistoryKeeper *keeper, Retention limits);

/* Tells of a new snapshot. It copies `columns_fd`, which is -1 if there are no columns. */
void history_keeper_submit(HistoryKeeper *keeper, int columns_fd);

/* Erases a span, also from the windows submitted so far and while it is off. One at a time. */
void history_keeper_forget(HistoryKeeper *keeper, Span span);

typedef struct HistoryStatus {
    bool is_on;
    HistorySummary summary;
    uint64_t waiting;  /* windows and snapshots that have yet to enter */
    uint64_t failures; /* since the start */
    Error failure;     /* the last one, until the history has caught up */
} HistoryStatus;

const HistoryStatus *history_keeper_status(const HistoryKeeper *keeper);

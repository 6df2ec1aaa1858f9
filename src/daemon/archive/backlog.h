/* The windows that wait to become snapshots, in the order in which they came or last failed. */
#pragma once

#include "common/base/vec.h"

typedef struct PendingSpool {
    uint64_t sequence;
    int memory_fd; /* -1 if the spool is in its folder */
    int held_fd;   /* until the first try, in case it is taken from there; or -1 */
    uint64_t memory_bytes;
    unsigned failures, crashes;
    bool due; /* it is to be tried without waiting for the timer */
} PendingSpool;

static inline PendingSpool spool_in_folder(uint64_t sequence)
{
    return (PendingSpool){.sequence = sequence, .memory_fd = -1, .held_fd = -1, .due = true};
}

typedef VEC(PendingSpool) Backlog;

/* Removes one of its windows, whose descriptors become the caller's. */
PendingSpool backlog_take(Backlog *backlog, PendingSpool *window);

/* These return NULL if there is no such window. */
PendingSpool *backlog_find(const Backlog *backlog, uint64_t sequence);
PendingSpool *backlog_find_due(const Backlog *backlog);

/*
 * The window to abandon if the backlog is over a bound, or NULL. It is the newest: older ones show
 * how the trouble began, and its lost samples are counted in the window right after it.
 */
PendingSpool *backlog_find_excess(const Backlog *backlog, uint64_t last_sequence);

void backlog_make_all_due(Backlog *backlog);
void backlog_make_least_tried_due(Backlog *backlog);

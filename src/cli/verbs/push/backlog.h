/* One run of `push`: the selected snapshots that a destination still lacks, oldest first. */
#pragma once

#include "cli/verbs/push/sender.h"
#include "query/selection/selection.h"

typedef struct BacklogOptions {
    const Selection *selection;
    SeriesScheme scheme; /* for snapshots of which nothing was sent yet */
    uint64_t max_age_ns; /* 0 for any age */
    bool again;          /* whatever the state file says */
    bool scheduled;      /* keeps to the back-off between runs, and paces itself */
} BacklogOptions;

/* Each snapshot counts in one of these. */
typedef struct BacklogCounts {
    uint64_t sent;
    uint64_t refused;  /* wholly or in part */
    uint64_t expired;  /* too old; scheduled runs count each once */
    uint64_t damaged;  /* or unreadable */
    uint64_t earlier;  /* an earlier run finished with it */
    uint64_t unwanted; /* none of its hosts, labels or events is selected */
    uint64_t waiting;  /* left for the next run */
} BacklogCounts;

/* Returns -EAGAIN if some are left waiting because of the store. `counts` holds in any case. */
int backlog_send(Sender *sender, const BacklogOptions *options, BacklogCounts *counts,
                 Error *error);

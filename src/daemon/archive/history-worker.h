/* Runs perfsnap-history, and reads its reply. See common/worker/history-protocol.h. */
#pragma once

#include "common/base/error.h"
#include "common/base/span.h"
#include "common/base/text.h"

enum {
    HISTORY_STEPS_MAX = 8,
    HISTORY_FAULTS_MAX = 16, /* the first ones are named */
};

typedef struct HistoryReach {
    uint64_t step_seconds, start_ns;
} HistoryReach;

typedef struct HistoryFault {
    bool is_newer; /* from a newer release; otherwise it was damaged, and set aside */
    uint64_t bytes;
    char path[128]; /* below history/ */
} HistoryFault;

/* What a history holds. */
typedef struct HistorySummary {
    uint64_t bytes;
    HistoryReach steps[HISTORY_STEPS_MAX];
    HistoryFault faults[HISTORY_FAULTS_MAX];
    size_t step_count, fault_count;
} HistorySummary;

typedef struct HistoryReply {
    HistorySummary summary;
    bool maintenance_due;
    Span erased;
    U64Vec missing; /* not checked against the input */
} HistoryReply;

/*
 * Blocks, for a bounded time. `input_fd` may be -1. The
 * caller frees `missing`, also after a failure. Returns the worker's own failure, -ECHILD if it
 * kept crashing or hung, or another one.
 */
int history_worker_run(int folder_fd, const TextList *arguments, int input_fd, HistoryReply *out,
                       Error *error);

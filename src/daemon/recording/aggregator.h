/*
 * What happens to one sample: it is attributed to a process, its stack is resolved, and it is
 * counted in a window.
 *
 * A sample whose process is stale, or whose stack needs an unwind rule that has yet to come, is
 * kept pending. When its time or the room runs out, it is counted with the frames that it has. So
 * every sample is counted exactly once, or else as lost.
 */
#pragma once

#include "daemon/processes/proc-scan.h"
#include "daemon/recording/pending.h"
#include "daemon/windows/stats.h"

/* The process and thread under which samples are counted that may not show their own. */
typedef struct Placeholder {
    ProcessImage image;
    Task task;
} Placeholder;

typedef struct Aggregator {
    const RecordingOptions *options;
    Processes *processes;
    ProcScanner *scanner;
    RecordingStats *stats;

    /* The owner keeps these two up to date. */
    uint32_t jit_generation; /* see OffsetKey */
    Reduction reduction;

    PendingSamples pending;
    Placeholder excluded, overflow;
} Aggregator;

void aggregator_init(Aggregator *aggregator, const RecordingOptions *options, ProcScanner *scanner,
                     RecordingStats *stats);

/* Drops the pending samples. */
void aggregator_deinit(Aggregator *aggregator);

/* `ring` is the position of the sample's ring in `window`. */
void aggregator_add(Aggregator *aggregator, Window *window, size_t ring, const Sample *sample);

/* Counts the pending samples whose time is up. With `all`, it tries the others again too. */
void aggregator_retry(Aggregator *aggregator, uint64_t now_ns, bool all);

/* Call it after a thread or its process changed, so that the window has its latest name. */
void aggregator_update_thread(Aggregator *aggregator, Window *window, pid_t pid, pid_t tid);

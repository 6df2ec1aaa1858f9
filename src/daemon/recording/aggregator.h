/*
 * What happens to one sample: it is attributed to a process, its stack is resolved, and it is
 * counted in a window.
 *
 * A sample whose process is stale, or whose cgroup or unwind rule has yet to come, is kept pending.
 * If it waits too long or there is no room, it is counted with what is known so far.
 * So every sample is counted exactly once, or else as lost.
 */
#pragma once

#include "daemon/processes/cgroup-tracker.h"
#include "daemon/recording/pending.h"
#include "daemon/windows/recent.h"

/* Stands in for the process and thread of samples that are excluded, or over the memory cap. */
typedef struct Placeholder {
    ProcessImage image;
    Task task;
} Placeholder;

typedef struct Aggregator {
    const RecordingOptions *options;
    Processes *processes;
    ProcScanner *scanner;
    CgroupTracker *cgroups;
    RecordingStats *stats;
    LineageTracker *lineage;
    Recent *recent; /* or NULL */

    /* The pipeline keeps these three up to date. */
    Reduction reduction;
    bool is_full; /* even known threads and offsets go to the overflow, to spare the spool */
    bool without_callers; /* for the budget; waits keep theirs, as they show their kind */

    PendingSamples pending;
    Placeholder excluded, overflow;
    FrameAddresses addresses[STACK_MAX_FRAMES]; /* of the stack that is being resolved */
} Aggregator;

void aggregator_init(Aggregator *aggregator, const RecordingOptions *options,
                     CgroupTracker *cgroups, RecordingStats *stats);

/* Drops the pending samples. */
void aggregator_deinit(Aggregator *aggregator);

/* `ring` is the position of the sample's ring in `window->rings`. */
void aggregator_add(Aggregator *aggregator, Window *window, size_t ring, const Sample *sample);

/*
 * Gives a wait its key in `window`, and counts its backlog. `sample` is the task sampler's, or else
 * the wait's own. A wait that is excluded is not counted at all.
 */
void aggregator_add_wait(Aggregator *aggregator, Window *window, Wait *wait, const Sample *sample);

/*
 * Counts the pending samples that have waited too long. With `all`, it tries the others again too.
 */
void aggregator_retry(Aggregator *aggregator, uint64_t now_ns, bool all);

/* Call it after a thread or its process changed, so that the window has its latest name. */
void aggregator_update_thread(Aggregator *aggregator, Window *window, pid_t pid, pid_t tid);

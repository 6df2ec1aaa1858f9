/*
 * Follows the processes that map a runtime. It gives each its FILE_SCRIPTS, has its memory opened,
 * and asks the symbolizer for its WalkPlan until the runtime has started. A fork needs no plan of
 * its own, and is opened only once it is sampled. Nothing here blocks.
 */
#pragma once

#include "daemon/runtimes/recognition.h"
#include "daemon/runtimes/runtime-stats.h"
#include "daemon/scripts/script-sampler.h"

/* Set the first five fields. */
typedef struct RuntimeTracker {
    const RecordingOptions *options;
    Processes *processes;
    RuntimeStats *stats;
    ScriptSampler *sampler;
    Recognition recognition;

    Map tracked; /* by pid */
    uint64_t next_round_ns;
    bool defers_plans; /* for the budget: new interpreters are not read until this is cleared */
} RuntimeTracker;

/* Deinit the symbolizers first. */
void runtime_tracker_deinit(RuntimeTracker *tracker);

/* Call it for each side-band record, once the process table has applied it. */
void runtime_tracker_follow(RuntimeTracker *tracker, const SidebandRecord *record);

/* Call it in each round, after the rings are drained and before the symbolizers are asked. */
void runtime_tracker_advance(RuntimeTracker *tracker, bool scan_applied);

/* How soon the next round should come, so that short scripts get names. */
uint64_t runtime_tracker_sleep_ns(const RuntimeTracker *tracker);

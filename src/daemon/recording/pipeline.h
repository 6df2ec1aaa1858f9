/*
 * Takes a recording's records from its rings to its spools. It works in rounds:
 *
 *     mailbox_dispatch()     finishes the jobs that other threads have run
 *     pipeline_drain()       reads the rings up to now, and counts the samples
 *     window_queue_cut()     if a window is to end
 *     pipeline_advance()     requests what is missing, flushes, and moves ended windows on
 *     window_queue_pop()     for each finished window
 *
 * One thread owns it, so a sample takes no lock. That thread opens no file and waits for nothing:
 * opening files, scanning /proc, symbolization and writing the spool are jobs on other threads.
 * It takes any ring and any Clock, so tests can drive it over plain memory in simulated time.
 */
#pragma once

#include "daemon/recording/passes.h"
#include "daemon/resources/monitor.h"
#include "daemon/rings/merge.h"
#include "daemon/runtimes/runtime-tracker.h"

/* Counts are flushed this often. Their urgent names are requested in the round before. */
#define PIPELINE_FLUSH_INTERVAL_NS (1900 * NS_PER_MS)

typedef struct PipelinePlan {
    const RecordingOptions *options; /* these three must outlive the pipeline */
    const SpoolHeader *header;
    const Clock *clock;
    int spool_dir_fd; /* or -1 for spools in memory */
} PipelinePlan;

typedef struct Pipeline {
    PipelinePlan plan;
    Mailbox *mailbox;
    Pool *openers;

    VEC(Ring *) rings;
    Processes processes;
    Cgroups cgroups;
    ProcScanner scanner;
    CgroupTracker cgroup_tracker;
    LineageTracker lineage;
    Aggregator aggregator;
    ScriptSampler scripts;
    Passes passes;
    SymbolizerClient symbolizers;
    RuntimeTracker runtimes;
    WindowQueue windows;
    ResourceMonitor resources;
    RecordingStats stats;

    bool has_scanned;         /* the first /proc scan has been applied */
    bool has_requested_names; /* since the last flush */
    JobQueue readers;         /* of pipeline_catch_up(), which wait for the next flush */
    uint64_t next_flush_ns, next_all_names_ns, next_sweep_ns, rules_requested_ns;
    uint64_t new_files_until_ns; /* a while after a file was last wanted */

    /* Of the current round. */
    uint64_t now_ns, next_round_ns;
    bool scan_applied, learnt_cgroups;
    bool saw_sideband, lost_sideband;
    bool opens_are_queued; /* perhaps behind one that has stalled */
    RingMerge merge;       /* on the stack it would cut the sampler's own stacks, as it is large */
} Pipeline;

/* A pipeline must not move, and needs a deinit even if this fails. A deinit may take seconds. */
int pipeline_init(Pipeline *pipeline, const PipelinePlan *plan);
void pipeline_deinit(Pipeline *pipeline);

/* Leaves out the first /proc scan, for a recording that samples nothing. */
void pipeline_skip_scan(Pipeline *pipeline);

/* Whether the running processes are known, and all that samples them has been set up. */
static inline bool pipeline_is_ready(const Pipeline *pipeline)
{
    return pipeline->has_scanned && !pipeline->lineage.is_loading_hook &&
           !pipeline->passes.is_starting && !pipeline->scripts.is_loading_hook;
}

/* Takes over the ring on success. */
int pipeline_add_ring(Pipeline *pipeline, Ring *ring);

/* Removes a ring that is replaced and drained, or with `all` any ring. NULL if there is none. */
Ring *pipeline_remove_ring(Pipeline *pipeline, bool all);

void pipeline_drain(Pipeline *pipeline);
void pipeline_advance(Pipeline *pipeline);

/*
 * Between those two: brings the names that were postponed into the open window's spool, and then
 * runs `reader` on the spool's thread. It takes over the job.
 */
void pipeline_catch_up(Pipeline *pipeline, Job *reader);

/* How long until the next round, unless a ring or the mailbox becomes readable before. */
uint64_t pipeline_sleep_ns(const Pipeline *pipeline);

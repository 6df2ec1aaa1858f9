/*
 * Learns processes' users and arguments, which perf's records lack, and says what a window may know
 * of their lineage.
 *
 * A job reads /proc for a process that is sampled, and again ever more rarely, as it may change its
 * user or its title. A short process is gone by then, so the exec hook takes a reading at each exec
 * and exit. The latest reading holds. What no reading has shown stays unknown.
 */
#pragma once

#include "daemon/processes/exec-hook.h"
#include "daemon/processes/processes.h"
#include "daemon/processes/user-names.h"
#include "daemon/settings/recording-options.h"

typedef struct ReadingAnswer {
    uint64_t image_id;
    int error;
    ProcessReading reading;
} ReadingAnswer;

typedef struct LineageTracker {
    const RecordingOptions *options;
    Processes *processes;
    const Clock *clock;
    int (*take_reading)(ProcessReading *reading, size_t argument_bytes, bool with_cgroup);
    bool filters_by_cgroup;
    UserNames names;

    Pool *pool;
    JobQueue wanted;
    VEC(ReadingAnswer) answers;
    unsigned requests; /* wanted, under way or answered, but not yet applied */

    ExecHook *hook; /* or NULL */
    bool is_loading_hook;
    VEC(ProcessReading) hooked; /* the hook's readings, oldest first */
    size_t hooked_applied;
} LineageTracker;

/* The tracker needs a deinit even if this fails. */
int lineage_tracker_init(LineageTracker *tracker, const RecordingOptions *options,
                         Processes *processes, const Clock *clock, Mailbox *mailbox);
void lineage_tracker_deinit(LineageTracker *tracker);

/* Has another thread load the exec hook. Where that fails, the tracker does without. */
void lineage_tracker_load_hook(LineageTracker *tracker);

/* Call it for each sample that is not excluded. It requests a reading if one is due. */
void lineage_tracker_watch(LineageTracker *tracker, ProcessImage *image);

/*
 * Call it when a process has mapped code. Without the hook, a recording that wakes for that reads
 * /proc at once, as a short process may be gone by its first sample.
 */
void lineage_tracker_note_mapping(LineageTracker *tracker, pid_t pid);

/* Call it before the rings are drained, and after the clock was read. */
void lineage_tracker_drain(LineageTracker *tracker);

/* Takes over a reading of the hook's, which waits until the records have caught up with it. */
void lineage_tracker_add(LineageTracker *tracker, ProcessReading *reading);

/* Call it before a side-band record of that time is applied. */
void lineage_tracker_catch_up(LineageTracker *tracker, uint64_t time_ns);

/* Call it once the rings are drained up to `horizon_ns`. */
void lineage_tracker_apply(LineageTracker *tracker, uint64_t horizon_ns);

/* Call it last in a round. A `quiet` job does not wake the mailbox's owner. */
void lineage_tracker_submit(LineageTracker *tracker, bool quiet);

static inline bool lineage_tracker_is_busy(const LineageTracker *tracker)
{
    return tracker->requests > 0 || tracker->names.requests > 0;
}

/* A lineage as a window may have it. What is not known is 0 or empty. */
typedef struct ShownLineage {
    pid_t parent_pid;
    const char *user, *parent, *ancestor; /* NAME_EXCLUDED for a program that is filtered out */
} ShownLineage;

/* The texts hold until the next call or round. */
ShownLineage lineage_tracker_show(LineageTracker *tracker, const ImageLineage *lineage);

/* A number that changes whenever a lineage, or what is shown of it, may have. It is never 0. */
uint64_t lineage_tracker_revision(const LineageTracker *tracker, const ImageLineage *lineage);

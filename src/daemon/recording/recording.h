/*
 * A recording: perf events, a thread that drains their rings, and a series of windows, each of
 * which ends up as a spool. The always-on recording and a client's are both this.
 *
 * All of these calls, and the hooks, run on the event loop's thread. None of them blocks.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/recording/sampler.h"

typedef struct Recording Recording;

typedef struct RecordingPlan {
    sd_event *loop;
    Machine *machine;
    const RecordingOptions *options; /* copied */
    const char *holder;              /* for an EBUSY to name: "the always-on recording" */
    int spool_dir_fd;                /* borrowed; -1 keeps the spools in memory */
    uint64_t sequence;               /* of the first window */
    RecordingHooks hooks;
} RecordingPlan;

/* Opens the events, or fails with the cause and a remedy. */
int recording_new(Recording **out, const RecordingPlan *plan, Error *error);

/*
 * May be called at any time, even from a hook; no hook runs afterwards. Unfinished windows keep
 * what was flushed. The thread ends in the background, and freeing the event loop waits for it.
 */
void recording_free(Recording *recording);

/* Ends the open window and opens the next. Also call it after a clock step or a suspend. */
int recording_cut(Recording *recording, uint64_t next_sequence);

/* Closes the events at once, and ends the last window. */
void recording_stop(Recording *recording);

/* Adds the `samples` and `lost` samples of a discarded spool to the open window's lost ones. */
int recording_count_as_lost(Recording *recording, const char *event, uint32_t cpu, uint64_t samples,
                            uint64_t lost);

/* Gives up detail, or takes it back, from the next round on. */
void recording_set_budget_level(Recording *recording, BudgetLevel level);

/*
 * Brings the names that were postponed into the open window's spool, and then runs `reader` on
 * another thread. It takes over the job, and may destroy it without running it.
 */
void recording_catch_up(Recording *recording, Job *reader);

void recording_get_stats(Recording *recording, RecordingStats *out);

/* Its events, their rates and the CPUs left unsampled. NULL once stopped. */
const EventSet *recording_event_set(const Recording *recording);

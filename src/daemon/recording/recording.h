/*
 * A recording: counters, a thread that drains their rings, and a series of windows, each of which
 * ends up as a spool. The always-on recording and a client's are both this.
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
    int spool_dir_fd;                /* copied; -1 keeps the spools in memory */
    uint64_t sequence;               /* of the first window */
    RecordingHooks hooks;
} RecordingPlan;

/* Opens the counters, or fails with the cause and a remedy. */
int recording_new(Recording **out, const RecordingPlan *plan, Error *error);

/*
 * At any time, also from a hook; no hook runs afterwards. Unfinished windows stay as far as they
 * were flushed. The thread ends in the background, and freeing the event loop waits for it.
 */
void recording_free(Recording *recording);

/*
 * Ends the window now and starts the next. Also call it when the clock was set or the machine woke.
 */
int recording_cut(Recording *recording, uint64_t next_sequence);

/* Gives up the counters at once, and ends the last window. */
void recording_stop(Recording *recording);

/* Counts samples of a spool that has to be thrown away as lost in the current window. */
int recording_count_as_lost(Recording *recording, const char *event, uint32_t cpu,
                            uint64_t samples);

void recording_get_stats(Recording *recording, RecordingStats *out);

/* Its events, their rates and the CPUs left unsampled. NULL once stopped. */
const EventSet *recording_event_set(const Recording *recording);

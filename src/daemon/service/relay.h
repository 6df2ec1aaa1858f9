/*
 * One Recording after another, with one series of windows. A recording that has been replaced gives
 * its counters up at once, and stays until its last window is complete.
 */
#pragma once

#include "daemon/recording/recording.h"

typedef struct SampleTotals {
    uint64_t samples, lost, throttled, lost_sideband;
    uint64_t user_stacks, truncated_stacks, reduced_samples, spool_failures;
} SampleTotals;

void sample_totals_add(SampleTotals *totals, Recording *recording);

typedef struct Leg Leg;

/* The owner sets the first five. It must not move. */
typedef struct Relay {
    sd_event *loop;
    Machine *machine;
    int spool_dir_fd;
    uint64_t sequence;    /* of the latest window */
    RecordingHooks hooks; /* `started` is for the current recording; `window` frees nothing */

    Leg *current; /* NULL once stopped */
    VEC(Leg *) legs;
    bool started;
    SampleTotals finished; /* by recordings that are gone */
    VEC(int) uncounted;    /* abandoned spools */
} Relay;

void relay_deinit(Relay *relay);

/* Starts a recording, where none is current. */
int relay_start(Relay *relay, const RecordingOptions *options, Error *error);

/* Ends the current recording, if there is one. */
void relay_stop(Relay *relay);

/* Ends the current window. */
int relay_cut(Relay *relay);

/* Counts a spool's samples as lost: now or, during a pause, once there is an event again. */
void relay_write_off(Relay *relay, int spool_fd);

/* NULL once stopped. */
Recording *relay_recording(const Relay *relay);

/* Over all its recordings. */
SampleTotals relay_totals(const Relay *relay);

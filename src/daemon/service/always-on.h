/*
 * The always-on recording, from its schedule to its archive and its history.
 *
 * A change of what is sampled ends one Recording and starts another; the windows' numbers run on.
 * A pause is a Recording with no event, so the snapshots still say that the daemon was there.
 */
#pragma once

#include "daemon/archive/archive.h"
#include "daemon/archive/history-keeper.h"
#include "daemon/control/request.h"
#include "daemon/recording/recording.h"
#include "daemon/service/budget.h"
#include "daemon/settings/settings.h"

typedef struct AlwaysOn AlwaysOn;

typedef struct AlwaysOnHooks {
    void (*started)(void *context); /* sampling has begun, or has been paused */
    void (*stored)(void *context);  /* a snapshot or the history was written, or failed */

    /* It has stopped, as asked or, with a negative `code`, because it could not go on. */
    void (*ended)(void *context, int code);

    void *context;
} AlwaysOnHooks;

typedef struct AlwaysOnPlan {
    sd_event *loop;
    Machine *machine;
    Folders *folders; /* what it holds is taken */
    const Settings *settings;
    AlwaysOnHooks hooks;
} AlwaysOnPlan;

int always_on_new(AlwaysOn **out, const AlwaysOnPlan *plan, Error *error);

/* Refuses the requests that still wait. */
void always_on_free(AlwaysOn *always_on);

const Archive *always_on_archive(const AlwaysOn *always_on);

/* After a failure of one of these three, what ran before runs on. */
int always_on_configure(AlwaysOn *always_on, const Settings *settings, Error *error);
int always_on_pause(AlwaysOn *always_on, uint64_t span_ns /* 0: until resumed */, Error *error);
int always_on_resume(AlwaysOn *always_on, Error *error);

/* Writes the last snapshot; the `ended` hook follows. */
void always_on_stop(AlwaysOn *always_on);

/*
 * As handlers do, these answer a request now or later: once sampling has begun, once the window
 * that ends now is a snapshot, and once a span is erased.
 */
int always_on_await_start(AlwaysOn *always_on, Request *request);
int always_on_snapshot(AlwaysOn *always_on, Request *request);
int always_on_forget(AlwaysOn *always_on, uint64_t interval_ns, Request *request);

typedef struct SampleTotals {
    uint64_t samples, lost, throttled, lost_sideband;
    uint64_t user_stacks, truncated_stacks, reduced_samples, spool_failures;
} SampleTotals;

void sample_totals_add(SampleTotals *totals, Recording *recording);

typedef struct AlwaysOnStatus {
    bool paused;
    uint64_t resume_ns, next_snapshot_ns; /* since 1970, or 0 */
    const EventSet *event_set;            /* NULL while stopping */
    RecordingStats recording;             /* since the last change of what is sampled */
    SampleTotals totals;                  /* since the daemon started */
    const Archive *archive;
    const HistoryStatus *history;
    const Budget *budget;
} AlwaysOnStatus;

void always_on_get_status(AlwaysOn *always_on, AlwaysOnStatus *out);

/* As recording_catch_up(), for the current recording if there is one. */
void always_on_catch_up(AlwaysOn *always_on, Job *reader);

/*
 * Counts samples in windows. One that cannot be traced yet, for want of an unwind rule or because
 * its process is in doubt, waits here with a copy of its stack. When the wait or the room runs out
 * it is counted as far as it goes. So every sample is counted once, or else as lost.
 */
#pragma once

#include "common/base/clock.h"
#include "daemon/processes/cgroups.h"
#include "daemon/windows/stats.h"
#include "daemon/windows/window.h"

/* With the time between chunks, this keeps what a crash can lose within 5 s. */
#define WAIT_MAX_NS (2 * NS_PER_S)

/* A client's recording makes no such promise, and often starts cold on a busy machine. */
#define WAIT_MAX_FOR_CLIENT_NS (10 * NS_PER_S)

typedef struct Waiting Waiting;

/* Set the first four fields. */
typedef struct Intake {
    const RecordingOptions *options;
    Processes *processes;
    Cgroups *cgroups;
    RecordingStats *stats;

    uint32_t beat;              /* see OffsetKey */
    Reduction reduction;        /* in force */
    bool wants_survey;          /* set on meeting a process in doubt, for the owner to clear */
    uint64_t unknown_cgroup_id; /* likewise */

    Waiting *oldest, *newest;
    size_t waiting_bytes, waiting_peak_bytes;

    /* Stand-ins for the programs that are left out. */
    struct Placeholder {
        Program program;
        Task task;
    } excluded, overflow;
} Intake;

/* Drops the samples that wait. */
void intake_deinit(Intake *intake);

void intake_take(Intake *intake, Window *window, size_t meter, const Sample *sample);

/* Counts the waiting samples that are out of time and, if `hopeful`, tries all the others again. */
void intake_retry(Intake *intake, uint64_t now_ns, bool hopeful);

/* Since when the oldest has waited, or 0. */
uint64_t intake_waiting_since_ns(const Intake *intake);

/* After a change to a task or its program, brings what `window` was told of it up to date. */
void intake_follow(Intake *intake, Window *window, pid_t pid, pid_t tid);

/* A recording's statistics, for `status` and the metrics. */
#pragma once

#include "common/protocol/health.h"
#include "daemon/processes/processes.h"
#include "daemon/runtimes/runtime-stats.h"
#include "daemon/settings/recording-options.h"
#include "daemon/symbolization/unread-files.h"

enum { UNNAMED_MODULES_SHOWN = 5, SHORTFALLS_SHOWN = 8 };

/* The samples of one program that lack a name, or a whole stack, for one reason. */
typedef struct Shortfall {
    char program[TASK_NAME_BYTES];
    char module[256]; /* empty where no module is at fault */
    char build_id[65];
    StackEnd end;     /* of stacks */
    uint64_t samples; /* 0 in unused entries */
} Shortfall;

typedef struct RecentShare {
    uint64_t samples, lacking;
    Shortfall shortfalls[SHORTFALLS_SHOWN]; /* the largest first */
} RecentShare;

typedef struct WaitingStats {
    uint64_t frequency_hz; /* as planned; 0 if nothing samples waiting threads */
    uint64_t interval_ns;  /* between passes, as they come */
    uint64_t passes, threads;
    bool is_slowed;
    Error bpf_problem; /* empty if BPF is used */
} WaitingStats;

/* Since the recording started, as of the sampler's last round. */
typedef struct RecordingStats {
    struct {
        uint64_t samples, lost, throttled;
    } events[RECORDING_MAX_EVENTS]; /* in the order of event_set_info() */
    uint64_t lost_sideband;         /* fork, exec, mmap and exit records */
    uint64_t user_stacks, truncated_stacks;
    uint64_t reduced_samples; /* counted with less detail, at the memory cap */
    uint64_t spool_failures;
    DetachedProcesses detached;
    WaitingStats waiting;
    uint64_t memory_bytes;  /* held now */
    uint64_t last_round_ns; /* monotonic; it moves at least every second */

    struct {
        uint64_t interval_ns; /* longer than ResourceInterval= where readings cost too much */
        uint64_t cgroups;
    } resources; /* as of the last reading */

    RecentShare recent_stacks, recent_names; /* see recent.h */
    UnreadFiles unread;
    RuntimeStats runtimes;

    /* Of the last finished window. Until there is one, of the open window. */
    uint64_t named_samples, unnamed_samples;
    struct {
        char module[256];
        char build_id[65];
        uint64_t samples; /* 0 in unused entries */
    } unnamed[UNNAMED_MODULES_SHOWN];
} RecordingStats;

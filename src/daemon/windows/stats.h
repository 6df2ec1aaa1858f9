/* A recording's statistics, for `status` and the metrics. */
#pragma once

#include "daemon/settings/recording-options.h"

enum { UNNAMED_MODULES_SHOWN = 5 };

/* Since the recording started, as of the sampler's last round. */
typedef struct RecordingStats {
    struct {
        uint64_t samples, lost, throttled;
    } events[RECORDING_MAX_EVENTS]; /* in the order of event_set_info() */
    uint64_t lost_sideband;         /* fork, exec, mmap and exit records */
    uint64_t user_stacks, truncated_stacks;
    uint64_t reduced_samples; /* counted with less detail, at the memory cap */
    uint64_t spool_failures;
    uint64_t memory_bytes;  /* held now */
    uint64_t last_round_ns; /* monotonic; it moves at least every second */

    /* Of the last finished window. Until there is one, of the open window. */
    uint64_t named_samples, unnamed_samples;
    struct {
        char module[256];
        char build_id[65];
        uint64_t samples; /* 0 in unused entries */
    } unnamed[UNNAMED_MODULES_SHOWN];
} RecordingStats;

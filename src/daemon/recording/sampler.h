/*
 * The thread that drains a recording's rings.
 *
 * It works in rounds, and owns everything that a sample touches, so the way of a sample takes no
 * lock. It never opens a file and never waits but for its next round: opening, reading /proc,
 * asking the symbolizers and writing the spool are jobs on other threads. It knows nothing of
 * counters, and takes any ring, a real one or one over plain memory.
 */
#pragma once

#include "daemon/jobs/mailbox.h"
#include "daemon/recording/recording.h"

typedef struct Sampler Sampler;

typedef struct SamplerPlan {
    const RecordingOptions *options; /* must outlive the sampler */
    int spool_dir_fd;                /* copied, or -1 */
    uint64_t sequence;
    Mailbox *mailbox;     /* the hooks run where this is dispatched */
    RecordingHooks hooks; /* `started` says that it is ready for samples */
} SamplerPlan;

int sampler_new(Sampler **out, const SamplerPlan *plan);
void sampler_free(Sampler *sampler);

/* Starts the thread. The rings of changes should be recording by now. */
int sampler_start(Sampler *sampler, const EventInfo *events, size_t event_count);

/* These give orders, which are carried out in turn. See recording.h and taps.h. */
void sampler_add_ring(Sampler *sampler, Ring *ring);
void sampler_renew_kernel(Sampler *sampler);
int sampler_cut(Sampler *sampler, uint64_t next_sequence);
int sampler_count_as_lost(Sampler *sampler, uint32_t event, uint32_t cpu, uint64_t samples);
void sampler_stop(Sampler *sampler);

void sampler_get_stats(Sampler *sampler, RecordingStats *out);

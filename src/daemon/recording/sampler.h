/*
 * The thread that runs a recording's Pipeline. The owner's thread sends it commands, and gets its
 * results through a mailbox. It opens no event, and takes any ring.
 */
#pragma once

#include "daemon/jobs/mailbox.h"
#include "daemon/rings/event-set.h"
#include "daemon/windows/stats.h"

typedef struct Sampler Sampler;

typedef struct RecordingHooks {
    /* The running processes are known, and sampling can begin. */
    void (*started)(void *context);

    /*
     * A window is finished. Windows come in order, and the hook takes over `spool_fd`. That is the
     * file SEQUENCE.spool in the spool folder. With no folder or a full disk it is a file in
     * memory, and SEQUENCE.spool may then hold its first part. It is -1 if the window could not be
     * kept at all, and its samples then count as lost in a later one. The `last` window follows a
     * stop.
     */
    void (*window)(void *context, uint64_t sequence, int spool_fd, bool last);

    void *context;
} RecordingHooks;

typedef struct SamplerPlan {
    const RecordingOptions *options; /* must outlive the sampler */
    int spool_dir_fd;                /* borrowed, or -1 */
    uint64_t sequence;               /* of the first window */
    Mailbox *mailbox;                /* the hooks run where this is dispatched */
    RecordingHooks hooks;
    MachineIds ids;
} SamplerPlan;

int sampler_new(Sampler **out, const SamplerPlan *plan);

/* Waits for the thread, which can take seconds unless sampler_has_quit(). */
void sampler_free(Sampler *sampler);

/* Before the start: the BPF program for the sampling events, or -1. The sampler keeps it. */
int sampler_open_program(Sampler *sampler);

/* Starts the thread. The side-band events should be enabled by now. */
int sampler_start(Sampler *sampler, const EventInfo *events, size_t event_count);

/* These send commands, and never wait. recording.h and event-set.h say what they do. */
void sampler_add_ring(Sampler *sampler, Ring *ring);
void sampler_renew_kernel(Sampler *sampler);
void sampler_set_unsampled(Sampler *sampler, const CpuSet *cpus);
void sampler_set_budget_level(Sampler *sampler, BudgetLevel level);
void sampler_catch_up(Sampler *sampler, Job *reader);
int sampler_cut(Sampler *sampler, uint64_t next_sequence);
int sampler_count_as_lost(Sampler *sampler, uint32_t event, uint32_t cpu, uint64_t samples,
                          uint64_t lost);
void sampler_stop(Sampler *sampler);

/* Tells the thread to drop its windows and exit. The thread then wakes the owner's mailbox. */
void sampler_quit(Sampler *sampler);
bool sampler_has_quit(const Sampler *sampler);

void sampler_get_stats(Sampler *sampler, RecordingStats *out);

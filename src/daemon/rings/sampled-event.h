/* One event of a recording, or its side-band event, with a ring on each CPU. */
#pragma once

#include "daemon/counters/descriptors.h"
#include "daemon/counters/machine.h"
#include "daemon/rings/ring-sizes.h"
#include "daemon/rings/ring.h"

/* What users and snapshots are shown of an event. */
typedef struct EventInfo {
    const char *name;
    const char *unit;      /* UNIT_NANOSECONDS or UNIT_EVENTS */
    uint64_t frequency_hz; /* as really set; one of these two is 0 */
    uint64_t period;
    CpuSet unsampled; /* wanted and online, but without a counter */
    char note[256];   /* for the user, if the rate was lowered or the kernel is left out; or "" */
} EventInfo;

/* The event on one CPU. */
typedef struct CpuEvent {
    Descriptors fds;     /* all write to the ring of the first; none while it is closed */
    Ring *ring;          /* until the EventSetSink takes it */
    uint64_t generation; /* of the CPU, at the last try to open */
    int pmc;             /* in system scope; kept while the CPU is offline */
    int failure;         /* of the last try */
} CpuEvent;

typedef struct SampledEvent {
    Machine *machine;
    const RecordingOptions *options;
    int index; /* among the recording's events, or RING_SIDEBAND */
    Event event;
    int program_fd; /* a BPF program to run at each sample, or -1 */
    EventInfo info;
    struct perf_event_attr layout; /* all that does not depend on the kind of core */
    RingDemand demand;
    size_t ring_bytes, least_ring_bytes;
    bool running;
    CounterHolder holder;
    int process_pmc;
    CpuEvent *cpus; /* by CPU */
} SampledEvent;

/* Set the first five fields, then call this. It decides the rate, and opens nothing. */
int sampled_event_init(SampledEvent *sampled, const char *holder);

/* Needed even if the init failed. */
void sampled_event_deinit(SampledEvent *sampled);

/* Whether the options and the event ask for a ring there. */
bool sampled_event_wants(const SampledEvent *sampled, int cpu);

/* Sets `ring_bytes` for one of `ring_count` rings of its kind, which share a budget. */
void sampled_event_size_rings(SampledEvent *sampled, size_t ring_count, size_t budget_bytes);

/* Halves `ring_bytes`, unless it is the least already. */
bool sampled_event_shrink_rings(SampledEvent *sampled);

/* Gets the counter that `cpu` needs, if it has none yet. */
int sampled_event_claim(SampledEvent *sampled, int cpu, Error *error);

/* `tasks` is NULL in system scope. -ENOBUFS if there is no room to lock the ring. */
int sampled_event_open(SampledEvent *sampled, int cpu, const TaskList *tasks, bool on_exec,
                       Error *error);

/* Closes the event on one CPU, but keeps its claim on the counter. */
void sampled_event_close(SampledEvent *sampled, int cpu);

int sampled_event_start(SampledEvent *sampled);

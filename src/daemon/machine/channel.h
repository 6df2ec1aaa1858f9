/* One event of a recording, or its changes to processes, with a ring on each CPU. */
#pragma once

#include "daemon/machine/descriptors.h"
#include "daemon/machine/taps.h"

/* A channel on one CPU. */
typedef struct Tap {
    Descriptors fds; /* all write to the ring of the first; none while the tap is closed */
    Ring *ring;      /* until the sink takes it */
    uint64_t epoch;  /* of the CPU, at the last try to open */
    int pmc;         /* in system scope; kept while the CPU is offline */
    int failure;     /* of the last try */
} Tap;

typedef struct Channel {
    Machine *machine;
    const RecordingOptions *options;
    int index; /* among the recording's events, or RING_OF_CHANGES */
    Event event;
    TapsEvent told;
    struct perf_event_attr layout; /* all that does not depend on the kind of core */
    size_t ring_bytes, least_ring_bytes;
    bool running;
    CounterHolder holder;
    int process_pmc;
    Tap *taps; /* by CPU */
} Channel;

/* Takes a channel with its first four fields set, and decides the rate. It opens nothing. */
int channel_init(Channel *channel, const char *holder);

/* Also after a failed init. */
void channel_deinit(Channel *channel);

/* Whether the options and the event ask for a ring there. */
bool channel_wants(const Channel *channel, int cpu);

/* Sets `ring_bytes` for one of `ring_count` rings of its kind. */
void channel_size_rings(Channel *channel, size_t ring_count);

/* Halves `ring_bytes`, unless it is the least already. */
bool channel_shrink_rings(Channel *channel);

/* Gets the counter that `cpu` needs, if it has none yet. */
int channel_claim(Channel *channel, int cpu, Error *error);

/* `tasks` is NULL in system scope. -ENOBUFS if there is no room to lock the ring. */
int channel_open(Channel *channel, int cpu, const TaskList *tasks, bool on_exec, Error *error);

/* Keeps the counter. */
void channel_close(Channel *channel, int cpu);

int channel_start(Channel *channel);

/*
 * A recording's open perf events: a counter and a ring for each event and CPU, and on every
 * online CPU a side-band ring. It follows CPUs and counters as they come and go. It
 * lives on the event loop's thread.
 */
#pragma once

#include "daemon/rings/sampled-event.h"

typedef struct EventSet EventSet;

typedef struct EventSetSink {
    /* Takes over a ring, which replaces any earlier one of its event and CPU. */
    void (*add_ring)(void *context, Ring *ring);
    void (*set_unsampled)(void *context, const CpuSet *cpus); /* where some event has no counter */
    void (*kernel_modules_changed)(void *context);
    void *context;
    int program_fd; /* a BPF program to run at each sample, or -1; it outlives the event set */
} EventSetSink;

/*
 * Opens everything, or fails with the cause and a remedy. Rings reach the sink from this call on.
 * Side-band records are taken at once, and samples after event_set_enable() or, with `on_exec`,
 * from the exec. `options` must outlive the event set. With no event, there is no ring at all.
 */
int event_set_new(EventSet **out, Machine *machine, const RecordingOptions *options,
                  const char *holder, const EventSetSink *sink, Error *error);
int event_set_enable(EventSet *set);

/* Stops every event, so that the rings get no more records, and gives the counters up. */
void event_set_free(EventSet *set);

size_t event_set_count(const EventSet *set);
const EventInfo *event_set_info(const EventSet *set, size_t index);

/*
 * Checks, for settings that are not yet in force, that the events and CPUs of `options` exist. With
 * `try_open` each event is opened once too, which takes privileges. It needs no Machine.
 */
int event_set_check(const RecordingOptions *options, bool try_open, Error *error);

/* One mapped ring of a perf event, and what its records look like. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/recording/options.h"

enum {
    RING_OF_CHANGES = -1
}; /* forks, execs, mappings and exits, in place of an event's samples */

typedef struct RingLabel {
    int event; /* its index among the recording's events, or RING_OF_CHANGES */
    int cpu;
    int pmc;
} RingLabel;

typedef struct Ring Ring;

/*
 * These set all that decides the records' layout and clock, on top of an attr that has its event
 * and rate. The caller keeps `disabled`, `inherit`, `enable_on_exec`, `exclude_*` and the wake-ups.
 * The kernel may lack, and the caller may then clear: PERF_FORMAT_LOST, PERF_SAMPLE_CGROUP,
 * `cgroup` and `ksymbol`.
 */
void ring_configure_samples(struct perf_event_attr *attr, const RecordingOptions *options);
void ring_configure_changes(struct perf_event_attr *attr);

/* The most room that a sample usually takes in a ring. */
size_t ring_sample_bytes(const RecordingOptions *options);

/*
 * Maps `data_bytes`, a power of two of pages, of the event that was opened as `fd` with `attr`. It
 * takes over `fd` only on success, and may close it from any thread once it has the sink.
 */
int ring_new(Ring **out, int fd, const struct perf_event_attr *attr, size_t data_bytes,
             RingLabel label);
void ring_free(Ring *ring);

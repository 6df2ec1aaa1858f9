/* One mapped ring of a perf event, and what its records look like. */
#pragma once

#include <linux/perf_event.h>

#include "common/base/clock.h"
#include "daemon/rings/record.h"
#include "daemon/settings/recording-options.h"

/* Stands for the event of a ring that takes no samples, only forks, execs, mappings and exits. */
enum { RING_SIDEBAND = -1 };

typedef struct RingLabel {
    int event; /* its index among the recording's events, or RING_SIDEBAND */
    int cpu;
    int pmc; /* the number of its counter */
} RingLabel;

/* A ring's latest samples, from which recording/losses.c estimates those that are missed. */
typedef struct LatestSamples {
    uint64_t samples, weight, idle_weight;
    uint64_t running_ns; /* the time in which they were taken, less any throttling */
    uint64_t last_ns;    /* of the last sample, or of the end of a later loss or throttling */
    uint64_t throttled_since_ns; /* or 0 */
} LatestSamples;

/* The rate of a ring's event, which the budget may divide. */
typedef struct RingRate {
    uint64_t opened; /* its period, or its frequency if the layout has no period */
    unsigned divisor;
    uint64_t changed_ns, former_period; /* `changed_ns` is 0 again after the next sample */
} RingRate;

typedef struct Ring {
    RingLabel label;
    RecordLayout layout;
    RingRate rate;
    int fd;
    uint64_t read_format;
    uint64_t first_event_id, last_event_id; /* of those that write to it, if they have a program */
    bool counts_time; /* its event is a clock, whose weights are nanoseconds */

    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t data_bytes;
    size_t record_room_bytes; /* with less free than this, the kernel may have dropped a record */

    uint64_t head, tail; /* the records between are this round's */
    uint64_t next_ns;    /* the time of the one at the tail */
    bool was_full;       /* at the start of this round */

    uint64_t lost_by_records, lost_by_reading, unreadable, lost_reported;

    /* For the pipeline that drains it. */
    struct Ring *next;
    LatestSamples latest;
    size_t position; /* of its counts in a window */
    bool replaced;   /* by a newer ring of its event and CPU */
} Ring;

/*
 * These set all that decides the records' layout and clock, on top of an attr that has its event
 * and rate. The caller keeps `disabled`, `inherit`, `enable_on_exec`, `exclude_*` and the wake-ups.
 * The kernel may lack, and the caller may then clear: PERF_FORMAT_LOST, PERF_SAMPLE_CGROUP,
 * `cgroup` and `ksymbol`.
 */
void ring_configure_samples(struct perf_event_attr *attr, const RecordingOptions *options);
void ring_configure_sideband(struct perf_event_attr *attr);

/* The room that a large sample usually takes in a ring. */
size_t ring_sample_bytes(const RecordingOptions *options);

/*
 * Maps `data_bytes`, a power of two of pages, of the event that was opened as `fd` with `attr`. It
 * takes over `fd` only on success. Any thread may free the ring.
 */
int ring_new(Ring **out, int fd, const struct perf_event_attr *attr, size_t data_bytes,
             RingLabel label);
void ring_free(Ring *ring);

/*
 * How long it can be left after a round, and still have room for its reader's delay. Only a clock
 * fills a ring at a known rate, so for other events this is 0.
 */
uint64_t ring_headroom_ns(const Ring *ring);

/* Divides the rate that its event was opened with. Call it only before the ring is drained. */
void ring_divide_rate(Ring *ring, unsigned divisor, const Clock *clock);

/* The period at a time after its latest sample, or 0 if each sample carries its own. */
uint64_t ring_period_at(const Ring *ring, uint64_t time_ns);

/* Corrects the period of a sample next to a change of rate. Call it before `latest` has it. */
void ring_weigh_sample(Ring *ring, Sample *sample);

/* Starts a round with the records that are there now. */
void ring_refresh(Ring *ring);

/* Whether this round has another record. If so, it sets `next_ns`. */
bool ring_peek(Ring *ring);

/* The peeked record. If it wraps around, it is copied to `scratch`, of RECORD_MAX_BYTES. */
const struct perf_event_header *ring_record(const Ring *ring, void *scratch);

/* Gives that record's room back to the kernel. */
void ring_release(Ring *ring);

/*
 * How many records were lost since the last call. The caller adds up PERF_RECORD_LOST in
 * `lost_by_records`, but the kernel writes that only along with the next record. So the event of a
 * ring that was full is also read, where the kernel has PERF_FORMAT_LOST.
 */
uint64_t ring_take_lost(Ring *ring);

/* The same without reading the event, which would add what was lost later in this round. */
uint64_t ring_take_known_lost(Ring *ring);

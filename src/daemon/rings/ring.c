#include "daemon/rings/ring.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/unwind/architecture.h"
#include "daemon/events/open.h"
#include "daemon/rings/ring-sizes.h"

enum {
    FIXED_FIELDS_BYTES = 128, /* a record's header, its numbers and a LOST record before it */
    CHAIN_MAX_FRAMES = 1024,  /* whatever the kernel allows, as a record ends at 64 KB */
    CHAIN_MAX_MARKERS = 9,
    CHAIN_USUAL_BYTES = 8 * 24,
    CHAIN_LONG_BYTES = 8 * (PERF_MAX_STACK_DEPTH + 2), /* at the default limit, with its markers */
    CACHE_LINE_BYTES = 64,
    FETCH_AHEAD_BYTES = 1536,
};

static void configure_common(struct perf_event_attr *attr)
{
    attr->sample_type = RECORD_BASE_FIELDS;
    attr->sample_id_all = 1;
    attr->read_format = PERF_FORMAT_LOST;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

void ring_configure_samples(struct perf_event_attr *attr, const RecordingOptions *options)
{
    configure_common(attr);
    attr->sample_type |= PERF_SAMPLE_CGROUP;
    /* Asked for a fixed period's value, the kernel would sample every one of a software event. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (options->call_graph != CALL_GRAPH_NONE) {
        long max_stack = event_sysctl("max_stack", PERF_MAX_STACK_DEPTH);
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->sample_max_stack = (uint16_t)MIN(max_stack, CHAIN_MAX_FRAMES);
    }
    if (options->call_graph == CALL_GRAPH_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = architecture_native()->sample_mask;
        attr->sample_stack_user = options->stack_copy_bytes & ~7U;
    }
}

void ring_configure_sideband(struct perf_event_attr *attr)
{
    configure_common(attr);
    attr->task = 1;
    attr->comm = attr->comm_exec = 1;
    attr->mmap = attr->mmap2 = 1;
    attr->cgroup = 1;
    attr->ksymbol = 1;
}

size_t ring_sample_bytes(const RecordingOptions *options)
{
    size_t bytes = FIXED_FIELDS_BYTES;
    if (options->call_graph == CALL_GRAPH_FP)
        bytes += CHAIN_USUAL_BYTES;
    /* So few of these fit a ring that every one must, and the chain is a small part of it. */
    if (options->call_graph == CALL_GRAPH_DWARF)
        bytes += CHAIN_LONG_BYTES + options->stack_copy_bytes +
                 sizeof(uint64_t) * architecture_native()->sample.count;
    return bytes;
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int ring_new(Ring **out, int fd, const struct perf_event_attr *attr, size_t data_bytes,
             RingLabel label)
{
    AUTO_FREE Ring *ring = malloc(sizeof(*ring));
    if (!ring)
        return -ENOMEM;
    uint8_t *pages =
        mmap(NULL, page_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED)
        return negative_errno();

    uint32_t register_count = __builtin_popcountll(attr->sample_regs_user);
    size_t words = attr->sample_max_stack + CHAIN_MAX_MARKERS + register_count;
    size_t sample_bytes = words * sizeof(uint64_t) + attr->sample_stack_user;
    *ring = (Ring){
        .label = label,
        .layout = {attr->sample_type, attr->freq ? 0 : attr->sample_period, register_count,
                   attr->sample_max_stack},
        .rate = {.opened = attr->sample_period, .divisor = 1},
        .fd = fd,
        .read_format = attr->read_format,
        .counts_time =
            attr->type == PERF_TYPE_SOFTWARE &&
            (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK),
        .control = (void *)pages,
        .data = pages + page_bytes(),
        .data_bytes = data_bytes,
        .record_room_bytes =
            FIXED_FIELDS_BYTES + (label.event == RING_SIDEBAND ? PATH_MAX : sample_bytes),
    };
    *out = TAKE(ring);
    return 0;
}

void ring_free(Ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, page_bytes() + ring->data_bytes);
    close(ring->fd);
    free(ring);
}

void ring_divide_rate(Ring *ring, unsigned divisor, const Clock *clock)
{
    RingRate *rate = &ring->rate;
    if (divisor == rate->divisor)
        return;
    bool by_period = ring->layout.period > 0;
    uint64_t value = by_period ? rate->opened * divisor : MAX(rate->opened / divisor, 1);
    if (ioctl(ring->fd, PERF_EVENT_IOC_PERIOD, &value) < 0)
        return;
    rate->divisor = divisor;
    if (by_period) { /* otherwise each sample carries its period */
        rate->changed_ns = clock->monotonic_ns(clock);
        rate->former_period = ring->layout.period;
        ring->layout.period = value;
    }
}

uint64_t ring_period_at(const Ring *ring, uint64_t time_ns)
{
    return time_ns < ring->rate.changed_ns ? ring->rate.former_period : ring->layout.period;
}

/*
 * The kernel drops the period that was under way at a change. A clock then starts a whole new one,
 * so its next sample stands for both.
 */
void ring_weigh_sample(Ring *ring, Sample *sample)
{
    RingRate *rate = &ring->rate;
    if (rate->changed_ns == 0)
        return;
    if (sample->time_ns < rate->changed_ns) {
        sample->period = rate->former_period;
        return;
    }
    uint64_t last_ns = ring->latest.last_ns;
    if (ring->counts_time && last_ns > 0 && last_ns < rate->changed_ns)
        sample->period += MIN(rate->changed_ns - last_ns, rate->former_period);
    rate->changed_ns = 0;
}

static const void *byte_at(const Ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->data_bytes - 1));
}

static void set_tail(Ring *ring, uint64_t tail)
{
    ring->tail = tail;
    __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
}

uint64_t ring_headroom_ns(const Ring *ring)
{
    size_t records = ring->counts_time ? ring->data_bytes / ring->record_room_bytes : 0;
    uint64_t fill_ns = (MAX(records, 1U) - 1) * MIN(ring->layout.period, NS_PER_S);
    return fill_ns - MIN(fill_ns, RING_READER_DELAY_MS * NS_PER_MS);
}

void ring_refresh(Ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    ring->was_full = ring->head != ring->tail &&
                     ring->head - ring->tail + ring->record_room_bytes > ring->data_bytes;
}

/*
 * The kernel wrote a record long ago, or on another CPU. It is fetched while other rings' records
 * are handled: its start, with the innermost frames, and its end, with the next one's header.
 */
static void fetch_ahead(const Ring *ring, size_t size)
{
    for (size_t offset = CACHE_LINE_BYTES; offset < MIN(size, FETCH_AHEAD_BYTES);
         offset += CACHE_LINE_BYTES)
        __builtin_prefetch(byte_at(ring, ring->tail + offset));
    __builtin_prefetch(byte_at(ring, ring->tail + size - 2 * sizeof(uint64_t)));
    __builtin_prefetch(byte_at(ring, ring->tail + size));
}

bool ring_peek(Ring *ring)
{
    if (ring->tail == ring->head)
        return false;

    const struct perf_event_header *header = byte_at(ring, ring->tail);
    if (header->size < RECORD_MIN_BYTES || header->size % 8 != 0 ||
        header->size > MIN(ring->head - ring->tail, ring->data_bytes)) {
        /* Nothing tells where the next record starts. */
        ring->unreadable++;
        set_tail(ring, ring->head);
        return false;
    }
    fetch_ahead(ring, header->size);
    ring->next_ns = *(const uint64_t *)byte_at(ring, ring->tail + record_time_offset(header));
    return true;
}

const struct perf_event_header *ring_record(const Ring *ring, void *scratch)
{
    const struct perf_event_header *record = byte_at(ring, ring->tail);
    size_t before_end = ring->data_bytes - (ring->tail & (ring->data_bytes - 1));
    if (record->size <= before_end)
        return record;
    memcpy(scratch, record, before_end);
    memcpy((char *)scratch + before_end, ring->data, record->size - before_end);
    return scratch;
}

void ring_release(Ring *ring)
{
    const struct perf_event_header *record = byte_at(ring, ring->tail);
    set_tail(ring, ring->tail + record->size);
}

uint64_t ring_take_lost(Ring *ring)
{
    if (ring->was_full && (ring->read_format & PERF_FORMAT_LOST)) {
        uint64_t values[5]; /* the count, perhaps two times and an id, and last the loss */
        ssize_t size = read(ring->fd, values, sizeof(values));
        if (size >= (ssize_t)(2 * sizeof(*values)))
            ring->lost_by_reading = values[(size_t)size / sizeof(*values) - 1];
    }
    return ring_take_known_lost(ring);
}

uint64_t ring_take_known_lost(Ring *ring)
{
    uint64_t reported_before = ring->lost_reported;
    ring->lost_reported = MAX(ring->lost_by_records, ring->lost_by_reading) + ring->unreadable;
    return ring->lost_reported - reported_before;
}

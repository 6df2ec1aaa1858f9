#include "daemon/rings/ring-sizes.h"

enum {
    /* A ring that holds this much time wakes its reader no more often than the reader's own timer.
     */
    AMPLE_MS = 750,
    /* With less, samples are lost whenever the reader has to wait for a CPU. */
    TIGHT_MS = 100,
};

#define SAMPLE_RING_MIN (64 * KIB) /* for bursts of an event whose rate is not even */
#define SAMPLE_RING_MAX (16 * MIB) /* a tenth of a second at 4,999 Hz with copied stacks */
#define AMPLE_TOTAL (32 * MIB)     /* beyond it, rings shrink toward TIGHT_MS */
#define SAMPLE_TOTAL_MAX (512 * MIB)

#define SIDEBAND_RING_MIN (64 * KIB)
#define SIDEBAND_RING_MAX (512 * KIB) /* some 300 short processes */
#define SIDEBAND_TOTAL (16 * MIB)

static size_t round_up(uint64_t bytes)
{
    size_t size = (size_t)sysconf(_SC_PAGESIZE);
    while (size < bytes && size < SAMPLE_RING_MAX)
        size *= 2;
    return size;
}

static size_t fit(size_t size, size_t least, size_t ring_count, size_t total)
{
    while (size > least && size * ring_count > total)
        size /= 2;
    return size;
}

size_t ring_size_least(size_t record_bytes)
{
    return round_up(2 * record_bytes);
}

size_t ring_size_for_samples(RingDemand demand)
{
    uint64_t bytes_per_ms = demand.record_bytes * MIN(demand.records_per_s, UINT32_MAX) / 1000;
    size_t least = MAX(ring_size_least(demand.record_bytes), SAMPLE_RING_MIN);
    size_t tight = MAX(round_up(bytes_per_ms * TIGHT_MS), least);
    size_t ample = MAX(round_up(bytes_per_ms * AMPLE_MS), least);
    size_t size = fit(ample, tight, demand.ring_count, AMPLE_TOTAL);
    return fit(size, least, demand.ring_count, SAMPLE_TOTAL_MAX);
}

size_t ring_size_for_sideband(size_t ring_count)
{
    return fit(SIDEBAND_RING_MAX, SIDEBAND_RING_MIN, ring_count, SIDEBAND_TOTAL);
}

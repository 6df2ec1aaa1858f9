#include "daemon/rings/ring-sizes.h"

/* A ring that holds this long seldom starts a round. Rounding its size up adds to that time. */
enum { EASY_MS = 750 };

#define SAMPLE_RING_MIN (64 * KIB) /* for bursts of an event whose rate is not even */
#define SAMPLE_RING_MAX (16 * MIB) /* a tenth of a second at 4,999 Hz with copied stacks */
#define EASY_TOTAL (64 * MIB)      /* beyond it, rings shrink to what the reader's delay needs */

#define SIDEBAND_RING_MIN (64 * KIB)
#define SIDEBAND_RING_MAX (512 * KIB) /* some 300 short processes */

#define BUDGET_MIN (128 * MIB)
#define BUDGET_PER_CPU (512 * KIB)  /* the reader's delay at the default settings */
enum { SIDEBAND_BUDGET_PARTS = 8 }; /* side-band rings add this part of the budget at most */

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

static uint64_t bytes_in(RingDemand demand, uint64_t ms)
{
    return demand.record_bytes * ((MIN(demand.records_per_s, UINT32_MAX) * ms + 999) / 1000);
}

size_t ring_budget_bytes(int cpu_count)
{
    return MAX(BUDGET_MIN, BUDGET_PER_CPU * (size_t)cpu_count);
}

size_t ring_size_least(size_t record_bytes)
{
    return round_up(2 * record_bytes);
}

size_t ring_size_for_samples(RingDemand demand)
{
    size_t least = MAX(ring_size_least(demand.record_bytes), SAMPLE_RING_MIN);
    uint64_t delay_bytes = bytes_in(demand, RING_READER_DELAY_MS) + 2 * demand.record_bytes;
    size_t safe = MAX(round_up(delay_bytes), least);
    size_t easy = MAX(round_up(bytes_in(demand, EASY_MS)), safe);
    size_t size = fit(easy, safe, demand.ring_count, EASY_TOTAL);
    return fit(size, least, demand.ring_count, demand.budget_bytes);
}

size_t ring_size_for_sideband(size_t ring_count, size_t budget_bytes)
{
    return fit(SIDEBAND_RING_MAX, SIDEBAND_RING_MIN, ring_count,
               budget_bytes / SIDEBAND_BUDGET_PARTS);
}

uint32_t ring_watermark_bytes(size_t ring_bytes, RingDemand demand)
{
    /* The record that crosses the watermark needs room too. */
    uint64_t delay_bytes = bytes_in(demand, RING_READER_DELAY_MS) + demand.record_bytes;
    bool can_hold_delay = ring_bytes >= delay_bytes + demand.record_bytes;
    return (uint32_t)(can_hold_delay ? MIN(ring_bytes / 3, ring_bytes - delay_bytes)
                                     : ring_bytes / 3);
}

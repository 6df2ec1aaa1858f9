#include "common/base/clock.h"

#include "common/base/macro.h"

/* Two clocks cannot be read at once. Readings this close together had nothing in between. */
#define UNDISTURBED_NS (100 * NS_PER_US)
enum { READINGS_MAX = 8 };

uint64_t clock_epoch_ns(clockid_t clock)
{
    uint64_t epoch_ns = 0, least_gap_ns = UINT64_MAX;
    for (int i = 0; i < READINGS_MAX && least_gap_ns > UNDISTURBED_NS; i++) {
        uint64_t before_ns = clock_ns(clock);
        uint64_t since_1970_ns = realtime_ns();
        uint64_t gap_ns = clock_ns(clock) - before_ns;
        if (gap_ns < least_gap_ns) {
            least_gap_ns = gap_ns;
            epoch_ns = since_1970_ns - before_ns;
        }
    }
    return epoch_ns;
}

static uint64_t system_monotonic_ns(UNUSED const Clock *clock)
{
    return monotonic_ns();
}

static uint64_t system_epoch_ns(UNUSED const Clock *clock)
{
    return clock_epoch_ns(CLOCK_MONOTONIC);
}

const Clock system_clock = {system_monotonic_ns, system_epoch_ns};

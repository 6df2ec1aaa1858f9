/* A Clock that stands still until the test changes its fields. */
#pragma once

#include "common/base/clock.h"

typedef struct SimulatedClock {
    Clock clock;
    _Atomic uint64_t now_ns; /* monotonic; jobs read it from their threads */
    uint64_t epoch_ns;       /* change it to set the wall clock */
} SimulatedClock;

static inline uint64_t simulated_monotonic_ns(const Clock *clock)
{
    return ((const SimulatedClock *)clock)->now_ns;
}

static inline uint64_t simulated_epoch_ns(const Clock *clock)
{
    return ((const SimulatedClock *)clock)->epoch_ns;
}

/* It starts at `since_1970_ns`, 100 s after boot. */
static inline SimulatedClock simulated_clock(uint64_t since_1970_ns)
{
    return (SimulatedClock){{simulated_monotonic_ns, simulated_epoch_ns},
                            .now_ns = 100 * NS_PER_S,
                            .epoch_ns = since_1970_ns - 100 * NS_PER_S};
}

/*
 * The true period with which a clock event samples at a nominal frequency.
 *
 * At exactly 49 Hz, the samples fall at the same instants of every second. A job that runs once a
 * second is then hit every time or never, and shows at several times its cost or not at all. So the
 * period is moved a little, to where the samples sweep evenly through the cycles of ordinary
 * timers. Each sample weighs the true period, so totals stay exact.
 */
#pragma once

#include <stdint.h>

/* It is within 1% of the nominal period, and no shorter than that of `max_hz`. */
uint64_t clock_period_ns(uint64_t frequency_hz, uint64_t max_hz);

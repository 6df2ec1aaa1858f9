#include "daemon/rings/clock-period.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/base/macro.h"

enum {
    CANDIDATES = 2000,
    DENOMINATOR_MAX = 12, /* samples that fall on more points of a cycle see most of a job */
};

/* The kernel's ticks, displays, event loops, health checks, scrapes and cron. */
static const double ordinary_periods_ms[] = {
    1,    2,    1000.0 / 300, 4,     5,     10,    1000.0 / 60, 20,     25,
    40,   50,   100,          125,   200,   250,   500,         1000,   2000,
    3000, 5000, 10000,        15000, 20000, 30000, 60000,       120000, 300000};

/*
 * Where the ratio of two periods is close to p/q, the samples keep falling on q points of the
 * timer's cycle. The result grows as the ratio nears any such fraction, the more so for a small q.
 */
static double aliasing(double period_ms, double timer_ms)
{
    double ratio = MAX(period_ms / timer_ms, timer_ms / period_ms);
    double least = 1;
    for (int q = 1; q <= DENOMINATOR_MAX; q++) {
        double phase = q * ratio - (double)(uint64_t)(q * ratio);
        least = MIN(least, q * MIN(phase, 1 - phase));
    }
    return least > 0 ? 1 / (least * least) : INFINITY;
}

uint64_t clock_period_ns(uint64_t frequency_hz, uint64_t max_hz)
{
    uint64_t nominal_ns = NS_PER_S / frequency_hz;
    uint64_t longest_ns = nominal_ns + nominal_ns / 100;
    uint64_t shortest_ns = MAX(nominal_ns - nominal_ns / 100, (NS_PER_S + max_hz - 1) / max_hz);
    /* An odd step keeps the candidates off round numbers. */
    uint64_t step_ns = (longest_ns - shortest_ns) / CANDIDATES | 1;

    uint64_t best_ns = shortest_ns;
    double least = INFINITY;
    for (uint64_t period_ns = shortest_ns; period_ns <= longest_ns; period_ns += step_ns) {
        double sum = 0;
        for (size_t i = 0; i < ARRAY_LEN(ordinary_periods_ms) && sum < least; i++)
            sum += aliasing((double)period_ns / NS_PER_MS, ordinary_periods_ms[i]);
        if (sum < least) {
            least = sum;
            best_ns = period_ns;
        }
    }
    return best_ns;
}

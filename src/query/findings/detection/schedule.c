#include "query/findings/detection/schedule.h"

#include "common/base/clock.h"

enum {
    REPEATS_MIN = 3,
    PERIODS_TRIED = 16, /* the first gaps */
    NEIGHBOURS = 3,     /* two times of a schedule may have others between them, */
    MISSED_MAX = 2,     /* or a few of its own that were too small or not observed */
};

/* A job's start is late by up to a cell and a half, or by a twentieth of its period. */
static uint64_t tolerance_ns(uint64_t period_ns, uint32_t step)
{
    return MAX(step * NS_PER_S * 3 / 2, MIN(period_ns / 20, 120 * NS_PER_S));
}

typedef struct Fit {
    size_t on_time, steps; /* the times that keep the period, and the gaps of exactly one */
    uint64_t steps_ns;     /* those gaps, added up */
} Fit;

static Fit fit_period(const uint64_t *times_ns, size_t count, uint64_t period_ns, uint32_t step,
                      bool *on_time)
{
    Fit fit = {0};
    for (size_t i = 0; i < count; i++)
        on_time[i] = false;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = i + 1; j < MIN(count, i + 1 + NEIGHBOURS); j++) {
            uint64_t gap_ns = times_ns[j] - times_ns[i];
            uint64_t periods = (gap_ns + period_ns / 2) / period_ns, due_ns = periods * period_ns;
            if (periods == 0 || periods > 1 + MISSED_MAX ||
                MAX(gap_ns, due_ns) - MIN(gap_ns, due_ns) > tolerance_ns(period_ns, step))
                continue;
            on_time[i] = on_time[j] = true;
            fit.steps += periods == 1;
            fit.steps_ns += periods == 1 ? gap_ns : 0;
            break;
        }
        fit.on_time += on_time[i];
    }
    return fit;
}

uint64_t schedule_find(const uint64_t *times_ns, size_t count, uint32_t step, bool *on_time)
{
    Fit best = {0};
    for (size_t i = 1; i < MIN(count, (size_t)PERIODS_TRIED); i++) {
        uint64_t period_ns = times_ns[i] - times_ns[i - 1];
        if (period_ns <= 2 * tolerance_ns(period_ns, step))
            continue;
        Fit fit = fit_period(times_ns, count, period_ns, step, on_time);
        if (fit.steps > best.steps)
            best = fit;
    }
    if (best.steps < REPEATS_MIN - 1 || 2 * best.steps < count - 1 || 4 * best.on_time < 3 * count)
        return 0;
    uint64_t period_ns = best.steps_ns / best.steps;
    fit_period(times_ns, count, period_ns, step, on_time);
    return period_ns;
}

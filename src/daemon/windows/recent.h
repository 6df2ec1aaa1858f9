/*
 * How many recent samples have whole stacks and names, and which programs lack them, for `status`.
 *
 * A sample waits here until its name is known, and is then counted in the current period. A period
 * ends with a window, or after a minute, once it has enough samples to judge by. The recent
 * samples are those of the current period and the one before.
 *
 * A perf map may be written long after its code ran. So a sample of JIT code that was counted as
 * unnamed is kept until its window is finished, and the count is corrected if its name comes.
 */
#pragma once

#include "daemon/windows/stats.h"
#include "daemon/windows/window.h"

enum { PERIOD_MAX_SHORTFALLS = 64 }; /* beyond this, a new one replaces the smallest */

typedef struct RecentSample {
    const Window *window;
    uint32_t leaf, last_user_frame; /* ids of module offsets */
    uint32_t period;                /* the number of the one that it was counted in */
    StackEnd end;
    bool has_user_stack;
    bool has_waited; /* for one flush, in which its file may have been opened */
    char program[TASK_NAME_BYTES];
} RecentSample;

typedef struct PeriodShare {
    uint64_t samples, lacking;
    VEC(Shortfall) shortfalls;
} PeriodShare;

typedef struct RecentPeriod {
    PeriodShare stacks, names;
} RecentPeriod;

/* All zeros is empty. */
typedef struct Recent {
    VEC(RecentSample) waiting, unnamed_jit;
    RecentPeriod current, previous;
    uint32_t period; /* the current one's number */
    uint64_t period_start_ns;
} Recent;

void recent_deinit(Recent *recent);

/* Leaves out the idle loop, and samples that stand in for excluded or dropped ones. */
void recent_add(Recent *recent, const Window *window, const Files *files, const ProcessImage *image,
                const CallStack *stack);

/* Counts the samples whose names have come. Call it with each `finished` window, or with NULL. */
void recent_update(Recent *recent, const Files *files, const Window *finished, uint64_t now_ns,
                   RecordingStats *stats);

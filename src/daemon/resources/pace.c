#include "daemon/resources/pace.h"

/* Readings that are due get 0.4% of a core, and with those at the windows' ends 0.8%. */
enum { DUE_PER_MILLE = 4, ALL_PER_MILLE = 8 };

#define CREDIT_NS (60 * NS_PER_S) /* so much of the budget may be spent ahead */

/* A window often ends at the same multiple, and its reading then serves for both. */
#define LAG_NS (50 * NS_PER_MS)

void pace_note_reading(Pace *pace, uint64_t read_ns, uint64_t cost_ns, uint64_t epoch_ns)
{
    /* One costly reading, such as the first, which opens the files, changes nothing. */
    uint64_t least_ns = MIN(cost_ns, pace->last_cost_ns) * 1000 / DUE_PER_MILLE;
    pace->last_cost_ns = cost_ns;
    pace->paid_ns = MAX(pace->paid_ns, read_ns) + cost_ns * 1000 / ALL_PER_MILLE;

    uint64_t step_ns = pace->wanted_ns;
    pace->interval_ns = (least_ns / step_ns + 1) * step_ns;
    uint64_t earliest_ns = read_ns + MAX(least_ns, step_ns / 2);
    pace->due_ns = earliest_ns + step_ns - (earliest_ns + epoch_ns - LAG_NS) % step_ns;
}

bool pace_allows_extra(const Pace *pace, uint64_t now_ns)
{
    return pace->paid_ns < now_ns + CREDIT_NS;
}

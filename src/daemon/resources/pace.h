/* When resources are read: at each multiple of the interval, as far as a budget of CPU time allows.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/macro.h"

/* Set `wanted_ns` alone. Times are monotonic. */
typedef struct Pace {
    uint64_t wanted_ns;   /* ResourceInterval= */
    uint64_t interval_ns; /* that, or a multiple if readings cost too much */
    uint64_t due_ns;
    uint64_t paid_ns; /* by then the budget will have paid for the readings so far */
    uint64_t last_cost_ns;
} Pace;

/* Notes a reading that took `cost_ns` of CPU time. `epoch_ns` turns times into those since 1970. */
void pace_note_reading(Pace *pace, uint64_t read_ns, uint64_t cost_ns, uint64_t epoch_ns);

/* Whether the budget allows a reading that is not due, for the end of a window. */
bool pace_allows_extra(const Pace *pace, uint64_t now_ns);

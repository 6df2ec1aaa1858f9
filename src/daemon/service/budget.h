/*
 * Decides how much detail the always-on recording gives up, so that its cost in any five minutes
 * stays within CpuBudget=. It takes times and costs, and makes no system call.
 *
 * It looks a minute ahead. If the recent pace would by then leave too little for the rest of the
 * five minutes, the level rises by one, and the pace is measured anew. So the level is high enough
 * before the budget is spent. With room to spare it falls by one every 30 s. A step down that had
 * to be taken back is tried again after twice as long each time, so a lasting load does not make it
 * flap.
 *
 * A cost is CPU time divided by the number of CPUs, so that a share of the time is one of the
 * machine. The pace is the cost for each unit of time at this level, over a minute at most.
 */
#pragma once

#include "common/base/units.h"
#include "common/profile/budget-level.h"

#define BUDGET_WINDOW_NS (5 * NS_PER_MINUTE)
#define BUDGET_SLOT_NS (5 * NS_PER_S)
enum { BUDGET_SLOTS = BUDGET_WINDOW_NS / BUDGET_SLOT_NS };

/* Set nothing but through the calls. Times are monotonic. */
typedef struct Budget {
    uint64_t limit_ppb; /* in billionths of the machine; 0 is off */
    BudgetLevel level, max_level;
    uint64_t times_engaged; /* how often the level has left BUDGET_FULL_DETAIL */
    uint64_t due_ns;        /* when to call budget_update() next */

    uint64_t started_ns, updated_ns;
    uint64_t slots_ns[BUDGET_SLOTS]; /* the costs of the window, as a ring */
    uint64_t newest_slot;            /* counted from the start */
    uint64_t start_ends_ns;          /* until then the daemon is cold, and its pace says nothing */
    uint64_t start_cost_ns;

    uint64_t changed_ns;    /* when the level or the limit last changed, or the start ended */
    uint64_t cost_since_ns; /* since then */
    uint64_t left_ns[BUDGET_LEVEL_MAX + 1]; /* when each level was last left for a lower one */
    uint64_t stay_ns[BUDGET_LEVEL_MAX + 1]; /* how long to stay at it before that is tried */
} Budget;

void budget_init(Budget *budget, uint64_t limit_ppb, BudgetLevel max_level, uint64_t now_ns);

/* A higher limit, or none, restores all detail at once. The costs so far still count. */
void budget_configure(Budget *budget, uint64_t limit_ppb, BudgetLevel max_level, uint64_t now_ns);

/* Adds the cost since the last call, and moves the level by one at most. */
void budget_update(Budget *budget, uint64_t cost_ns, uint64_t now_ns);

/* The cost of the last five minutes as a share of them, in billionths. */
uint64_t budget_used_ppb(const Budget *budget);

/* Whether the budget is broken, and there is nothing left to give up. */
bool budget_is_exhausted(const Budget *budget);

/* What the daemon gives up to stay within CpuBudget=. Totals stay exact. */
#pragma once

#define PPB_PER_PERCENT 10000000 /* a budget is kept in billionths of the machine */

/* Each level also gives up all that those before it do. The numbers are stored. */
typedef enum BudgetLevel {
    BUDGET_FULL_DETAIL,
    BUDGET_NO_LINES,   /* new addresses get no lines or inlined frames, and no code is kept */
    BUDGET_FEW_PASSES, /* waiting threads are sampled as seldom as can be */
    BUDGET_NO_CALLERS, /* a sample on a CPU keeps its first frame alone, and no script frames */
    BUDGET_RATE_4TH,   /* these three divide the sampling rate */
    BUDGET_RATE_16TH,
    BUDGET_RATE_64TH,
    BUDGET_LEVEL_MAX = BUDGET_RATE_64TH,
} BudgetLevel;

/* By how much the level divides the sampling rate. */
static inline unsigned budget_level_rate_divisor(BudgetLevel level)
{
    return level <= BUDGET_NO_CALLERS ? 1 : 1U << 2 * (level - BUDGET_NO_CALLERS);
}

/* All that the level gives up, to follow "gave up"; "" for none. */
const char *budget_level_describe(BudgetLevel level);

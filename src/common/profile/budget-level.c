#include "common/profile/budget-level.h"

#define ALL_BUT_RATE "lines, machine code, most samples of waits, callers, script frames"

const char *budget_level_describe(BudgetLevel level)
{
    static const char *const texts[] = {
        [BUDGET_FULL_DETAIL] = "",
        [BUDGET_NO_LINES] = "lines, inlined frames and machine code",
        [BUDGET_FEW_PASSES] = "lines, inlined frames, machine code and most samples of waits",
        [BUDGET_NO_CALLERS] =
            "lines, machine code, most samples of waits, callers and script frames",
        [BUDGET_RATE_4TH] = ALL_BUT_RATE " and 3/4 of the rate",
        [BUDGET_RATE_16TH] = ALL_BUT_RATE " and 15/16 of the rate",
        [BUDGET_RATE_64TH] = ALL_BUT_RATE " and 63/64 of the rate",
    };
    return texts[level];
}

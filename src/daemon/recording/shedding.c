#include "daemon/recording/shedding.h"

void shedding_apply(Pipeline *pipeline, BudgetLevel level)
{
    pipeline->symbolizers.without_lines = level >= BUDGET_NO_LINES;
    window_queue_set_budget_level(&pipeline->windows, level);
    if (pipeline->passes.sampler)
        task_sampler_slow_down(pipeline->passes.sampler, level >= BUDGET_FEW_PASSES);
    pipeline->aggregator.without_callers = level >= BUDGET_NO_CALLERS;
    pipeline->runtimes.defers_plans = level >= BUDGET_NO_CALLERS;
    VEC_FOREACH (ring, &pipeline->rings)
        if ((*ring)->label.event != RING_SIDEBAND)
            ring_divide_rate(*ring, budget_level_rate_divisor(level), pipeline->plan.clock);
}

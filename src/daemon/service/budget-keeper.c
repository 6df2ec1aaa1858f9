#include "daemon/service/budget-keeper.h"

#include "common/base/log.h"
#include "daemon/jobs/cpu-meter.h"

enum {
    RATE_MIN_HZ = 3, /* below this, a second's samples would say nothing of that second */
    TIMER_SLACK_US = 100000,
};

static uint64_t count_online_cpus(Machine *machine)
{
    uint64_t count = 0;
    for (int cpu = 0; cpu < machine_counters(machine)->cpu_count; cpu++)
        count += machine_cpu_generation(machine, cpu) != 0;
    return MAX(count, 1);
}

/* It keeps each rate at RATE_MIN_HZ or more. Any period is read as nanoseconds, as a clock's is. */
static BudgetLevel highest_level(const EventSet *events)
{
    BudgetLevel level = BUDGET_LEVEL_MAX;
    for (size_t i = 0; i < event_set_count(events); i++) {
        const EventInfo *event = event_set_info(events, i);
        uint64_t rate_hz = event->period > 0 ? NS_PER_S / event->period : event->frequency_hz;
        while (level > BUDGET_NO_CALLERS &&
               rate_hz / budget_level_rate_divisor(level) < RATE_MIN_HZ)
            level--;
    }
    return level;
}

static void log_level(const Budget *budget, BudgetLevel former)
{
    double limit = (double)budget->limit_ppb / PPB_PER_PERCENT;
    const char *given_up = budget_level_describe(budget->level);
    if (budget->level > former)
        log_warning(0, "to stay within CpuBudget=%g%%, the recording gives up %s", limit, given_up);
    else if (budget->level > BUDGET_FULL_DETAIL)
        log_info("CpuBudget=%g%% has room again, and the recording gives up only %s", limit,
                 given_up);
    else
        log_info("the CPU budget has room again, and the recording has all its detail");
}

static void follow_budget(BudgetKeeper *keeper, BudgetLevel former)
{
    const Budget *budget = &keeper->budget;
    if (budget->level != former) {
        log_level(budget, former);
        keeper->has_logged_exhaustion = false;
        keeper->level_changed(keeper->context);
    }
    if (budget_is_exhausted(budget) && !keeper->has_logged_exhaustion) {
        log_warning(0, "CpuBudget= is exceeded with no more detail to give up; raise it, or "
                       "lengthen Interval= or ResourceInterval=");
        keeper->has_logged_exhaustion = true;
    }
    sd_event_source_set_time(keeper->timer, budget->due_ns / NS_PER_US);
    sd_event_source_set_enabled(keeper->timer, SD_EVENT_ONESHOT);
}

static void update(BudgetKeeper *keeper)
{
    uint64_t metered_ns = MAX(cpu_meter_read_ns(), keeper->metered_ns);
    uint64_t cost_ns = (metered_ns - keeper->metered_ns) / count_online_cpus(keeper->machine);
    keeper->metered_ns = metered_ns;
    budget_update(&keeper->budget, cost_ns, monotonic_ns());
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    BudgetKeeper *keeper = context;
    BudgetLevel former = keeper->budget.level;
    update(keeper);
    follow_budget(keeper, former);
    return 0;
}

int budget_keeper_start(BudgetKeeper *keeper, sd_event *loop, uint64_t limit_ppb)
{
    budget_init(&keeper->budget, limit_ppb, BUDGET_LEVEL_MAX, monotonic_ns());
    return sd_event_add_time(loop, &keeper->timer, CLOCK_MONOTONIC,
                             keeper->budget.due_ns / NS_PER_US, TIMER_SLACK_US, on_timer, keeper);
}

void budget_keeper_deinit(BudgetKeeper *keeper)
{
    keeper->timer = sd_event_source_disable_unref(keeper->timer);
}

void budget_keeper_configure(BudgetKeeper *keeper, uint64_t limit_ppb, const EventSet *events)
{
    BudgetLevel former = keeper->budget.level;
    if (limit_ppb != keeper->budget.limit_ppb)
        update(keeper); /* what was spent before sets no pace for the new limit */
    budget_configure(&keeper->budget, limit_ppb, highest_level(events), monotonic_ns());
    follow_budget(keeper, former);
}

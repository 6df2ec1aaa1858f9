#include "daemon/service/budget.h"

#include <string.h>

#include "common/base/macro.h"

#define PPB 1e9

#define LOOK_AHEAD_NS NS_PER_MINUTE /* the pace looks back as far, to include an export */
#define HURRIED_NS NS_PER_S         /* between updates, while the budget is in danger */

/* A new level's pace is spread over this long at least, so that one busy second is no trend. */
#define PACE_MIN_NS (10 * NS_PER_S)

/* What a start costs in this time sets no pace, and may count as only a third of the budget. */
#define START_NS (15 * NS_PER_S)
enum { START_SHARE_DIVISOR = 3 };

#define STAY_MIN_NS (30 * NS_PER_S)
#define STAY_MAX_NS (32 * NS_PER_MINUTE)
#define RELAPSE_NS (2 * BUDGET_WINDOW_NS) /* a step down that lasts this long has succeeded */

/* Shares of the limit. */
#define PACE_NEGLIGIBLE 0.1  /* below it, giving up more would save next to nothing */
#define PACE_UNAVOIDABLE 0.4 /* kept in reserve for what goes on at any level */
#define PACE_ALARMING 2.0    /* above it, updates are hurried */
#define AIM_ONCE_ENGAGED 0.9 /* the rest is for an export, which a young pace does not include */
#define ROOM_TO_RECOVER 0.8  /* below it, the level may fall */

static double limit_of(const Budget *budget)
{
    return (double)budget->limit_ppb / PPB;
}

static uint64_t slot_of(const Budget *budget, uint64_t time_ns)
{
    return (time_ns - budget->started_ns) / BUDGET_SLOT_NS;
}

static uint64_t cost_of_last(const Budget *budget, uint64_t span_ns)
{
    uint64_t cost_ns = 0;
    for (uint64_t age = 0; age < span_ns / BUDGET_SLOT_NS && age <= budget->newest_slot; age++)
        cost_ns += budget->slots_ns[(budget->newest_slot - age) % BUDGET_SLOTS];
    return cost_ns;
}

/* An update comes just after a slot's end, so its cost is dated halfway since the last update. */
static void add_cost(Budget *budget, uint64_t cost_ns, uint64_t now_ns)
{
    uint64_t slot = slot_of(budget, now_ns - (now_ns - budget->updated_ns) / 2);
    for (uint64_t age = 0; age < MIN(slot - budget->newest_slot, (uint64_t)BUDGET_SLOTS); age++)
        budget->slots_ns[(slot - age) % BUDGET_SLOTS] = 0;
    budget->newest_slot = slot;
    budget->slots_ns[slot % BUDGET_SLOTS] += cost_ns;
    budget->cost_since_ns += cost_ns;
    budget->updated_ns = now_ns;
}

static void restart_pace(Budget *budget, uint64_t now_ns)
{
    budget->changed_ns = now_ns;
    budget->cost_since_ns = 0;
}

/* The recent cost at this level, as a share of the machine. */
static double pace_of(const Budget *budget)
{
    uint64_t span_ns = budget->updated_ns - budget->changed_ns;
    if (span_ns >= LOOK_AHEAD_NS)
        return (double)cost_of_last(budget, LOOK_AHEAD_NS) / LOOK_AHEAD_NS;
    uint64_t least_ns = budget->level == BUDGET_FULL_DETAIL ? LOOK_AHEAD_NS : PACE_MIN_NS;
    return (double)budget->cost_since_ns / (double)MAX(span_ns, least_ns);
}

/* A cold start alone costs no detail, but a heavy load after it must make up for all of it. */
static bool counts_whole_start(const Budget *budget)
{
    uint64_t span_ns = MAX(budget->updated_ns - budget->changed_ns, PACE_MIN_NS);
    return budget->times_engaged > 0 ||
           (double)budget->cost_since_ns > PACE_ALARMING * limit_of(budget) * (double)span_ns;
}

/* The cost of the last `span_ns`, perhaps less what a cold start took beyond its share. */
static double counted_cost_ns(const Budget *budget, uint64_t span_ns)
{
    double cost_ns = (double)cost_of_last(budget, span_ns);
    if (counts_whole_start(budget) || budget->updated_ns - budget->started_ns > span_ns + START_NS)
        return cost_ns;
    double share_ns = limit_of(budget) * BUDGET_WINDOW_NS / START_SHARE_DIVISOR;
    return MAX(cost_ns - MAX((double)budget->start_cost_ns - share_ns, 0), 0);
}

/* The most that any five minutes will take if the pace is cut in a minute, as a share. */
static double forecast(const Budget *budget, double pace)
{
    double later_pace = MIN(pace, limit_of(budget) * PACE_UNAVOIDABLE);
    double coming_ns = 0, most_ns = 0;
    for (uint64_t ahead_ns = BUDGET_SLOT_NS; ahead_ns <= BUDGET_WINDOW_NS;
         ahead_ns += BUDGET_SLOT_NS) {
        coming_ns += (ahead_ns <= LOOK_AHEAD_NS ? pace : later_pace) * BUDGET_SLOT_NS;
        most_ns = MAX(most_ns, counted_cost_ns(budget, BUDGET_WINDOW_NS - ahead_ns) + coming_ns);
    }
    return most_ns / BUDGET_WINDOW_NS;
}

static void step_up(Budget *budget, uint64_t now_ns)
{
    budget->times_engaged += budget->level == BUDGET_FULL_DETAIL;
    BudgetLevel level = ++budget->level;
    bool is_relapse = budget->left_ns[level] != 0 && now_ns - budget->left_ns[level] < RELAPSE_NS;
    budget->stay_ns[level] =
        is_relapse ? MIN(2 * budget->stay_ns[level], STAY_MAX_NS) : STAY_MIN_NS;
    restart_pace(budget, now_ns);
}

static void step_down(Budget *budget, uint64_t now_ns)
{
    budget->left_ns[budget->level--] = now_ns;
    restart_pace(budget, now_ns);
}

/* Returns true if the level rose. */
static bool choose_level(Budget *budget, uint64_t now_ns)
{
    double limit = limit_of(budget), pace = pace_of(budget);
    double expected = forecast(budget, pace);
    double aim = budget->level == BUDGET_FULL_DETAIL ? limit : limit * AIM_ONCE_ENGAGED;
    if (expected > aim && pace > limit * PACE_NEGLIGIBLE && budget->level < budget->max_level) {
        step_up(budget, now_ns);
        return true;
    }
    if (budget->level > BUDGET_FULL_DETAIL && MAX(expected, pace) < limit * ROOM_TO_RECOVER &&
        now_ns - budget->changed_ns >= budget->stay_ns[budget->level])
        step_down(budget, now_ns);
    return false;
}

void budget_update(Budget *budget, uint64_t cost_ns, uint64_t now_ns)
{
    bool is_starting = budget->updated_ns < budget->start_ends_ns;
    bool is_alarming =
        (double)cost_ns > PACE_ALARMING * limit_of(budget) * (double)(now_ns - budget->updated_ns);
    add_cost(budget, cost_ns, now_ns);
    budget->due_ns = budget->started_ns + (slot_of(budget, now_ns) + 1) * BUDGET_SLOT_NS;
    if (is_starting) {
        budget->start_cost_ns += cost_ns;
        restart_pace(budget, now_ns);
    } else if (budget->limit_ppb > 0) {
        is_alarming |= choose_level(budget, now_ns);
    }
    if (is_alarming && budget->limit_ppb > 0 && budget->level < budget->max_level)
        budget->due_ns = now_ns + HURRIED_NS;
}

void budget_init(Budget *budget, uint64_t limit_ppb, BudgetLevel max_level, uint64_t now_ns)
{
    *budget = (Budget){.limit_ppb = limit_ppb,
                       .max_level = max_level,
                       .due_ns = now_ns + BUDGET_SLOT_NS,
                       .started_ns = now_ns,
                       .updated_ns = now_ns,
                       .start_ends_ns = now_ns + START_NS,
                       .changed_ns = now_ns};
}

void budget_configure(Budget *budget, uint64_t limit_ppb, BudgetLevel max_level, uint64_t now_ns)
{
    budget->max_level = max_level;
    budget->level = MIN(budget->level, max_level);
    if (limit_ppb == budget->limit_ppb)
        return;
    if (limit_ppb == 0 || limit_ppb > budget->limit_ppb)
        budget->level = BUDGET_FULL_DETAIL;
    memset(budget->left_ns, 0, sizeof(budget->left_ns));
    budget->limit_ppb = limit_ppb;
    budget->start_ends_ns = 0;
    budget->due_ns = now_ns + HURRIED_NS;
    restart_pace(budget, now_ns);
}

uint64_t budget_used_ppb(const Budget *budget)
{
    return cost_of_last(budget, BUDGET_WINDOW_NS) / (BUDGET_WINDOW_NS / NS_PER_S);
}

bool budget_is_exhausted(const Budget *budget)
{
    return budget->level == budget->max_level && budget_used_ppb(budget) > budget->limit_ppb &&
           budget->updated_ns - budget->changed_ns >= LOOK_AHEAD_NS &&
           pace_of(budget) > limit_of(budget);
}

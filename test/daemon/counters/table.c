/*
 * The table against a model that is written from pmc_enable(3) and shares no code with it: where
 * the table has a slot for each counter, the model has lists of leases and bans, and searches them.
 */
#include "daemon/counters/table.h"

#include "support/unit.h"

enum { CPUS = 4, MOST = 21, LEASES_MAX = CPUS * MOST, RUNS = 60, STEPS = 1500 };

/* Two kinds of core. */
static const int counters_of[CPUS] = {21, 21, 19, 19};

typedef struct Location {
    int cpu, pmc; /* `cpu` is EVERY in a lease of process scope */
} Location;

typedef struct CounterList {
    Location items[LEASES_MAX];
    int count;
} CounterList;

typedef struct Model {
    bool offline[CPUS];
    CounterList leases, bans;
} Model;

static bool overlap(int a, int b)
{
    return a == b || a == EVERY || b == EVERY;
}

static int find(const CounterList *list, int cpu, int pmc)
{
    for (int i = 0; i < list->count; i++)
        if (overlap(list->items[i].cpu, cpu) && overlap(list->items[i].pmc, pmc))
            return i;
    return -1;
}

static void drop(CounterList *list, int index)
{
    list->items[index] = list->items[--list->count];
}

static int model_check_cpu(const Model *model, int cpu)
{
    if (cpu == EVERY)
        return 0;
    return cpu < 0 || cpu >= CPUS ? -EINVAL : model->offline[cpu] ? -ENXIO : 0;
}

/* How many of the online CPUs that `cpu` stands for have the counter, or lack it. */
static int cpus_that(const Model *model, bool have, int cpu, int pmc)
{
    int count = 0;
    for (int i = 0; i < CPUS; i++)
        count +=
            overlap(i, cpu) && !model->offline[i] && (pmc >= 0 && pmc < counters_of[i]) == have;
    return count;
}

static int model_switch(Model *model, int cpu, int pmc, bool enabled)
{
    TRY(model_check_cpu(model, cpu));
    if (pmc != EVERY && cpus_that(model, true, cpu, pmc) == 0)
        return -EINVAL;

    Model after = *model;
    for (int i = 0; i < CPUS * MOST; i++) {
        Location at = {i / MOST, i % MOST};
        if (!overlap(at.cpu, cpu) || !overlap(at.pmc, pmc) || !cpus_that(model, true, cpu, at.pmc))
            continue;
        if (!enabled && find(&model->leases, at.cpu, at.pmc) >= 0)
            return -EBUSY;
        int ban = find(&after.bans, at.cpu, at.pmc);
        if (enabled && ban >= 0)
            drop(&after.bans, ban);
        if (!enabled && ban < 0)
            after.bans.items[after.bans.count++] = at;
    }
    int changed = abs(after.bans.count - model->bans.count);
    *model = after;
    return changed;
}

static int model_claim(Model *model, int cpu, int pmc, bool hardware)
{
    TRY(model_check_cpu(model, cpu));
    if (pmc != EVERY && (cpus_that(model, false, cpu, pmc) > 0 || (pmc >= 16) != hardware))
        return -EINVAL;
    for (int n = 0; n < MOST; n++) {
        if (overlap(n, pmc) && (n >= 16) == hardware && cpus_that(model, false, cpu, n) == 0 &&
            find(&model->leases, cpu, n) < 0 && find(&model->bans, cpu, n) < 0) {
            model->leases.items[model->leases.count++] = (Location){cpu, n};
            return n;
        }
    }
    return -EBUSY;
}

static const CounterHolder holder = {"cpu-clock", "the test", "end it", .sampling = true};

/* Mostly a number that exists, often EVERY, and now and then one just outside. */
static int pick(Random *random, int count, unsigned every_in_ten)
{
    if (random_below(random, 10) < every_in_ten)
        return EVERY;
    int number = (int)random_below(random, (uint64_t)count + 2);
    return number > count ? NOT_A_NUMBER : number;
}

static void set_online(CounterTable *table, Model *model, int cpu, bool online)
{
    model->offline[cpu] = !online;
    if (online)
        counter_table_set_online(table, cpu, counters_of[cpu] - SOFTWARE_COUNTERS);
    else
        counter_table_set_offline(table, cpu);
}

/* Returns the result that both gave. */
static int step(CounterTable *table, Model *model, Random *random)
{
    uint64_t kind = random_below(random, 20);
    int cpu = pick(random, CPUS, 2);
    int pmc = pick(random, MOST, kind < 8 ? 1 : 6);
    int got = 0;
    if (kind < 8) {
        got = counter_table_switch(table, cpu, pmc, kind < 4, NULL);
        ck_assert_int_eq(got, model_switch(model, cpu, pmc, kind < 4));
    } else if (kind < 15) {
        got = counter_table_claim(table, &(CounterClaim){cpu, pmc, kind < 11, &holder}, NULL);
        ck_assert_int_eq(got, model_claim(model, cpu, pmc, kind < 11));
    } else if (kind < 19 && model->leases.count > 0) {
        int index = (int)random_below(random, (uint64_t)model->leases.count);
        counter_table_release(table, model->leases.items[index].cpu,
                              model->leases.items[index].pmc);
        drop(&model->leases, index);
    } else if (cpu >= 0 && cpu < CPUS && cpu != 2) { /* one CPU always stays */
        set_online(table, model, cpu, model->offline[cpu]);
    }
    return got;
}

static bool agree(const CounterTable *table, const Model *model)
{
    for (int i = 0; i < CPUS * MOST; i++) {
        bool held = counter_table_holder(table, i / MOST, i % MOST) != NULL;
        bool disabled = counter_table_is_disabled(table, i / MOST, i % MOST);
        if ((held && disabled) || held != (find(&model->leases, i / MOST, i % MOST) >= 0) ||
            disabled != (find(&model->bans, i / MOST, i % MOST) >= 0))
            return false;
    }
    return true;
}

static CounterTable table_of(Model *model)
{
    CounterTable table;
    OK(counter_table_init(&table, CPUS));
    for (int cpu = 0; cpu < CPUS; cpu++)
        set_online(&table, model, cpu, true);
    return table;
}

START_TEST(random_requests_get_the_models_answers)
{
    Random random = random_seeded();
    int seen[EINVAL + 1] = {0};
    for (int run = 0; run < RUNS; run++) {
        Model model = {0};
        CLEANUP(counter_table_deinit) CounterTable table = table_of(&model);
        for (int i = 0; i < STEPS; i++) {
            int result = step(&table, &model, &random);
            seen[result < 0 ? -result : 0]++;
            if (!agree(&table, &model))
                ck_abort_msg("the states differ after step %d of run %d", i, run);
        }
    }
    ck_assert(seen[0] > 1000 && seen[EINVAL] > 1000 && seen[ENXIO] > 1000 && seen[EBUSY] > 1000);
}

START_TEST(a_refusal_names_the_holder_and_the_remedy)
{
    CLEANUP(counter_table_deinit) CounterTable table = table_of(&(Model){0});
    Error error;
    OK(counter_table_claim(&table, &(CounterClaim){1, EVERY, false, &holder}, &error));
    ck_assert_int_eq(counter_table_switch(&table, EVERY, EVERY, false, &error), -EBUSY);
    ck_assert_str_eq(error.text, "counter 0 on CPU 1 is sampling cpu-clock for the test; end it");

    for (int pmc = 16; pmc < 19; pmc++)
        OK(counter_table_switch(&table, 3, pmc, false, &error));
    ck_assert_int_eq(
        counter_table_claim(&table, &(CounterClaim){EVERY, EVERY, true, &holder}, &error), -EBUSY);
    ck_assert_str_eq(error.text, "all 3 hardware counters are taken or disabled: counter 18 on CPU "
                                 "3 is disabled; \"perfsnap enable 3 18\" enables it");
}

UNIT_TESTS(random_requests_get_the_models_answers, a_refusal_names_the_holder_and_the_remedy)

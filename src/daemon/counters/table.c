#include "daemon/counters/table.h"

#include <assert.h>

/* From `first` up to, but not including, `end`. */
typedef struct Range {
    int first, end;
} Range;

int counter_table_init(CounterTable *table, int cpu_count)
{
    CpuCounters *cpus = TRY_ALLOC(calloc((size_t)cpu_count, sizeof(*cpus)));
    *table = (CounterTable){.cpu_count = cpu_count, .cpus = cpus};
    return 0;
}

void counter_table_deinit(CounterTable *table)
{
    free(table->cpus);
    *table = (CounterTable){0};
}

void counter_table_set_online(CounterTable *table, int cpu, int hardware_count)
{
    assert(hardware_count >= 0 && hardware_count <= COUNTER_LIMIT - SOFTWARE_COUNTERS);
    table->cpus[cpu].online = true;
    table->cpus[cpu].hardware_count = hardware_count;
}

void counter_table_set_offline(CounterTable *table, int cpu)
{
    table->cpus[cpu].online = false;
}

int counter_table_check_cpu(const CounterTable *table, int cpu, Error *error)
{
    if (cpu < 0 || cpu >= table->cpu_count)
        return ERROR(error, -EINVAL, "there is no such CPU; this machine's are 0 to %d",
                     table->cpu_count - 1);
    if (!table->cpus[cpu].online)
        return ERROR(error, -ENXIO, "CPU %d is offline; \"chcpu -e %d\" brings it back", cpu, cpu);
    return 0;
}

static int select_cpus(const CounterTable *table, int cpu, Range *out, Error *error)
{
    if (cpu != EVERY)
        TRY(counter_table_check_cpu(table, cpu, error));
    *out = cpu == EVERY ? (Range){0, table->cpu_count} : (Range){cpu, cpu + 1};
    return 0;
}

/* How many counters the online CPUs have. */
typedef struct Sizes {
    int fewest, most;
} Sizes;

static Sizes sizes_of(const CounterTable *table, Range cpus)
{
    Sizes sizes = {COUNTER_LIMIT, SOFTWARE_COUNTERS};
    for (int cpu = cpus.first; cpu < cpus.end; cpu++) {
        if (!table->cpus[cpu].online)
            continue;
        sizes.fewest = MIN(sizes.fewest, counter_table_size(table, cpu));
        sizes.most = MAX(sizes.most, counter_table_size(table, cpu));
    }
    sizes.fewest = MIN(sizes.fewest, sizes.most);
    return sizes;
}

static int refuse_number(int size, Error *error)
{
    return ERROR(error, -EINVAL, "there is no such counter; the numbers are 0 to %d%s", size - 1,
                 size == SOFTWARE_COUNTERS ? ", as there are no hardware counters" : "");
}

static int check_unheld(const CounterTable *table, int cpu, int pmc, Error *error)
{
    const CounterHolder *holder = counter_table_holder(table, cpu, pmc);
    if (!holder)
        return 0;
    const char *activity = holder->sampling  ? "sampling"
                           : holder->running ? "counting"
                                             : "allocated to";
    return ERROR(error, -EBUSY, "counter %d on CPU %d is %s %s for %s; %s", pmc, cpu, activity,
                 holder->event, holder->owner, holder->remedy);
}

int counter_table_switch(CounterTable *table, int cpu, int pmc, bool enabled, Error *error)
{
    Range cpus;
    TRY(select_cpus(table, cpu, &cpus, error));
    int size = sizes_of(table, cpus).most;
    if (pmc != EVERY && (pmc < 0 || pmc >= size))
        return refuse_number(size, error);
    Range numbers = pmc == EVERY ? (Range){0, size} : (Range){pmc, pmc + 1};

    for (int i = cpus.first; i < cpus.end && !enabled; i++)
        for (int number = numbers.first; number < numbers.end; number++)
            TRY(check_unheld(table, i, number, error));

    int changed = 0;
    for (int i = cpus.first; i < cpus.end; i++) {
        for (int number = numbers.first; number < numbers.end; number++) {
            if (counter_table_is_disabled(table, i, number) != enabled)
                continue;
            table->cpus[i].disabled ^= UINT64_C(1) << number;
            changed++;
        }
    }
    return changed;
}

static int check_available(const CounterTable *table, Range cpus, int pmc, Error *error)
{
    for (int cpu = cpus.first; cpu < cpus.end; cpu++) {
        TRY(check_unheld(table, cpu, pmc, error));
        if (counter_table_is_disabled(table, cpu, pmc))
            return ERROR(error, -EBUSY,
                         "counter %d on CPU %d is disabled; \"perfsnap enable %d %d\" enables it",
                         pmc, cpu, cpu, pmc);
    }
    return 0;
}

static int find_lowest(const CounterTable *table, Range cpus, Range numbers, Error *error)
{
    for (int pmc = numbers.first; pmc < numbers.end; pmc++)
        if (check_available(table, cpus, pmc, NULL) >= 0)
            return pmc;
    if (numbers.first == numbers.end)
        return ERROR(error, -EBUSY, "there are no hardware counters; try -e cpu-clock");

    Error last = {0};
    check_available(table, cpus, numbers.end - 1, &last);
    return ERROR(error, -EBUSY, "all %d %s counters are taken or disabled: %s",
                 numbers.end - numbers.first, numbers.first == 0 ? "software" : "hardware",
                 last.text);
}

int counter_table_claim(CounterTable *table, const CounterClaim *claim, Error *error)
{
    Range cpus;
    TRY(select_cpus(table, claim->cpu, &cpus, error));
    int size = sizes_of(table, cpus).fewest;
    Range numbers =
        claim->hardware ? (Range){SOFTWARE_COUNTERS, size} : (Range){0, SOFTWARE_COUNTERS};

    int pmc = claim->pmc;
    if (pmc == EVERY)
        pmc = TRY(find_lowest(table, cpus, numbers, error));
    if (pmc < 0 || pmc >= size)
        return refuse_number(size, error);
    if (pmc < numbers.first || pmc >= numbers.end)
        return ERROR(error, -EINVAL, "counter %d cannot count %s, which needs a number %s %d", pmc,
                     claim->holder->event, claim->hardware ? "from" : "below", SOFTWARE_COUNTERS);
    TRY(check_available(table, cpus, pmc, error));

    if (claim->cpu == EVERY)
        table->process_holders[pmc] = claim->holder;
    else
        table->cpus[claim->cpu].holders[pmc] = claim->holder;
    return pmc;
}

void counter_table_release(CounterTable *table, int cpu, int pmc)
{
    const CounterHolder **holder =
        cpu == EVERY ? &table->process_holders[pmc] : &table->cpus[cpu].holders[pmc];
    assert(*holder);
    *holder = NULL;
}

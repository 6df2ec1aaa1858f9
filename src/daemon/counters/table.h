/*
 * The numbered counters of each CPU: which are disabled, and who holds the others. This is a pure
 * state machine. Linux picks the physical counter itself, so the numbers bind only the daemon and
 * its clients.
 *
 * Invariant: a counter is never both disabled and held, and has at most one holder. A holder of
 * process scope has its number on every CPU. A CPU keeps its state while it is offline.
 */
#pragma once

#include "common/base/cpuset.h"

enum {
    SOFTWARE_COUNTERS = 16, /* they come first, so that a number means the same on any machine */
    COUNTER_LIMIT = 64,     /* a set of numbers is one word; no PMU has 48 counters */

    /* In place of a CPU's or a counter's number. Other negative numbers are invalid. */
    EVERY = -1,
    NOT_A_NUMBER = -2,
};

enum { NO_COUNTER = -1 }; /* for a holder to note that it has none yet */

/* Bit N stands for counter N. */
typedef uint64_t CounterSet;

/*
 * Who holds a counter, for listings and errors. It and its texts must last while it holds a
 * counter.
 */
typedef struct CounterHolder {
    const char *event;
    const char *owner;  /* "the always-on recording" */
    const char *remedy; /* how to get the counter back */
    bool sampling;
    bool running;
    bool is_public; /* anyone may know its event */
} CounterHolder;

typedef struct CpuCounters {
    bool online;
    int hardware_count;
    CounterSet disabled;
    const CounterHolder *holders[COUNTER_LIMIT];
} CpuCounters;

typedef struct CounterTable {
    int cpu_count; /* the highest possible CPU, plus one */
    CpuCounters *cpus;
    const CounterHolder *process_holders[COUNTER_LIMIT];
} CounterTable;

/* Every CPU starts offline, with no hardware counters. */
int counter_table_init(CounterTable *table, int cpu_count);
void counter_table_deinit(CounterTable *table);

void counter_table_set_online(CounterTable *table, int cpu, int hardware_count);
void counter_table_set_offline(CounterTable *table, int cpu);

/* -EINVAL for a CPU that cannot exist, and -ENXIO for one that is offline. */
int counter_table_check_cpu(const CounterTable *table, int cpu, Error *error);

/*
 * Enables or disables, with the checks and the errors of pmc_enable(3) in their order. `cpu` and
 * `pmc` may be EVERY, which covers offline CPUs too. All change or none. Returns how many did.
 */
int counter_table_switch(CounterTable *table, int cpu, int pmc, bool enabled, Error *error);

typedef struct CounterClaim {
    int cpu; /* EVERY for process scope */
    int pmc; /* EVERY for the lowest that fits */
    bool hardware;
    const CounterHolder *holder;
} CounterClaim;

/* Returns the number, or -EINVAL, -ENXIO or -EBUSY. */
int counter_table_claim(CounterTable *table, const CounterClaim *claim, Error *error);

/* Takes the CPU that was claimed, and the number that was given. */
void counter_table_release(CounterTable *table, int cpu, int pmc);

static inline int counter_table_size(const CounterTable *table, int cpu)
{
    return SOFTWARE_COUNTERS + table->cpus[cpu].hardware_count;
}

static inline bool counter_table_is_disabled(const CounterTable *table, int cpu, int pmc)
{
    return table->cpus[cpu].disabled >> pmc & 1;
}

/* Of either scope, or NULL. */
static inline const CounterHolder *counter_table_holder(const CounterTable *table, int cpu, int pmc)
{
    return table->cpus[cpu].holders[pmc] ?: table->process_holders[pmc];
}

/*
 * Enables and disables counters, and stores each change in the state folder from a thread of its
 * own. Changes are made one at a time, in order. One that cannot be stored is not made.
 */
#pragma once

#include "daemon/counters/machine.h"

typedef struct CounterSwitcher CounterSwitcher;

typedef struct CounterSwitch {
    int cpu, pmc; /* as for counter_table_switch() */
    bool enabled;

    /* Called once, on the event loop, with the number of counters that changed or a failure. */
    void (*done)(const struct CounterSwitch *change, int result, const Error *error);
    void *context;
} CounterSwitch;

/* Applies the stored state, which blocks. `state_dir_fd` is borrowed; with -1 nothing is stored. */
int counter_switcher_new(CounterSwitcher **out, sd_event *loop, Machine *machine, int state_dir_fd,
                         Error *error);

/* Changes that are not done yet end with -ESHUTDOWN. */
void counter_switcher_free(CounterSwitcher *switcher);

/* Returns before `done` is called, or fails without calling it. */
int counter_switcher_submit(CounterSwitcher *switcher, CounterSwitch change);

/* Writes the state file as it should be, for a state folder that is new. Logs its failure. */
void counter_switcher_store_again(CounterSwitcher *switcher);

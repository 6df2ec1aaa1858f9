/* A client's counter: one event, counted without sampling, on one CPU or for one process. */
#pragma once

#include <sys/types.h>

#include "daemon/counters/machine.h"

typedef struct Allocation Allocation;

typedef struct AllocationPlan {
    const char *event; /* as typed */
    int cpu;           /* EVERY for process scope */
    pid_t pid;         /* in process scope: with all its threads and descendants */
    bool on_exec;      /* `pid` waits to exec, and counting starts there */
    int pmc;           /* EVERY for the lowest that fits */
    uid_t owner_uid;
    pid_t owner_pid;
} AllocationPlan;

/* Totals since the allocation was made. They go on across a CPU's absence. */
typedef struct Reading {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns; /* less than `enabled_ns` if the kernel shared the counter out */
} Reading;

/* It is made stopped. */
int allocation_new(Allocation **out, Machine *machine, const AllocationPlan *plan, Error *error);
void allocation_free(Allocation *allocation);

int allocation_pmc(const Allocation *allocation);
int allocation_switch(Allocation *allocation, bool running);
int allocation_read(const Allocation *allocation, Reading *out);

/* Whether it counts user space alone, for want of permission. */
bool allocation_is_narrowed(const Allocation *allocation);

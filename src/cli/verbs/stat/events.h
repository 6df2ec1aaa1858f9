/* What `stat` holds in the daemon: a meter for each event, with a cell for each CPU. */
#pragma once

#include "cli/daemon/client.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"

enum { ALL_CPUS = -1 };

typedef struct Counts {
    uint64_t value, enabled_ns, running_ns;
} Counts;

typedef struct Cell {
    int cpu; /* ALL_CPUS for a process */
    uint64_t id;
    Counts now, before; /* as of the last two readings */
} Cell;

typedef struct Meter {
    const char *name, *unit;
    double scale;
    bool user_only;      /* the kernel allowed no more */
    const char *missing; /* why a default event has no cells, or NULL */
    VEC(Cell) cells;
} Meter;

typedef struct Meters {
    Client client;
    Reply resolved; /* the meters' texts are in it */
    VEC(Meter) list;
} Meters;

#define METERS_EMPTY ((Meters){.client = CLIENT_CLOSED, .resolved = REPLY_EMPTY})

typedef struct MeterPlan {
    const TextList *events; /* lists with commas; none for the defaults */
    const CpuSet *cpus;     /* empty for all */
    pid_t pid;              /* 0 for the whole machine */
    bool on_exec;
} MeterPlan;

void meters_deinit(Meters *meters);
int meters_allocate(Meters *meters, const MeterPlan *plan, Error *error);
int meters_start(Meters *meters, Error *error);
int meters_stop(Meters *meters, Error *error);
int meters_read(Meters *meters, Error *error);

/* A meter's result over some CPUs and some time. */
typedef struct Estimate {
    bool counted; /* not so if it was enabled, but never got on the PMU */
    Counts raw;
    double value; /* in the meter's unit, each cell scaled up for the time that it did not run */
    double per_second; /* of whole CPUs, each by its own clock; 0 for a process */
} Estimate;

/* Since the start or, for `last_interval`, between the last two readings. */
Estimate meter_estimate(const Meter *meter, int cpu, bool last_interval);

/* The events that `stat` counts, each with a counter in the daemon for every CPU. */
#pragma once

#include "cli/daemon/client.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"

enum { ALL_CPUS = -1 };

typedef struct CounterValue {
    uint64_t value, enabled_ns, running_ns;
} CounterValue;

typedef struct StatCounter {
    int cpu; /* ALL_CPUS for a process */
    uint64_t id;
    CounterValue now, before; /* as of the last two readings */
} StatCounter;

typedef struct StatEvent {
    const char *name, *unit;
    double scale;
    bool user_only;      /* the kernel let only user space be counted */
    const char *missing; /* why a default event has no counters, or NULL */
    VEC(StatCounter) counters;
} StatEvent;

typedef struct StatEvents {
    Client client;
    Reply resolved; /* the events' texts are in it */
    VEC(StatEvent) list;
} StatEvents;

#define STAT_EVENTS_EMPTY ((StatEvents){.client = CLIENT_CLOSED, .resolved = REPLY_EMPTY})

typedef struct StatScope {
    const TextList *names; /* lists with commas; none for the defaults */
    const CpuSet *cpus;    /* empty for all */
    pid_t pid;             /* 0 for the whole machine */
    bool on_exec;
} StatScope;

void stat_events_deinit(StatEvents *events);
int stat_events_allocate(StatEvents *events, const StatScope *scope, Error *error);
int stat_events_start(StatEvents *events, Error *error);
int stat_events_stop(StatEvents *events, Error *error);
int stat_events_read(StatEvents *events, Error *error);

/* An event's result over some CPUs and some time. */
typedef struct Estimate {
    bool counted; /* false if it was enabled, but never got on the PMU */
    CounterValue raw;
    double value; /* in the event's unit, each counter scaled up for the time that it did not run */
    double per_second; /* of whole CPUs, each by its own clock; 0 for a process */
} Estimate;

/* Since the start or, for `last_interval`, between the last two readings. */
Estimate stat_event_estimate(const StatEvent *event, int cpu, bool last_interval);

/* Some events say more when divided by another: instructions a cycle, and miss rates. */
typedef enum Ratio { RATIO_NONE, RATIO_IPC, RATIO_MISSES } Ratio;

/* What `event` over `base` means. Both must count in the same modes. */
Ratio ratio_between(const char *event, const char *base);

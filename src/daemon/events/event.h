/* An event, as perf_event_open(2) takes it, and the sources of event names. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/events/pmus.h"

enum {
    EVENT_NAME_MAX = 255, /* twice the longest in libpfm4 with its unit mask; more is refused */
    EVENT_LIST_MAX = 64,  /* more than a CPU has counters; more is refused */
};

/* The event on one kind of core. */
typedef struct EventCode {
    struct perf_event_attr attr; /* a rate is set only if the name gave one */
    const CorePmu *core;         /* NULL if the code is the same on every CPU */
} EventCode;

/* A plain value, which points into the Pmus that it was parsed with. */
typedef struct Event {
    char typed[EVENT_NAME_MAX + 1];
    char name[EVENT_NAME_MAX + sizeof(":u")]; /* the same, unless renamed by `name=` or narrowed */
    EventCode codes[CORE_KINDS_MAX];
    size_t code_count;
    bool hardware;     /* it takes one of a core's hardware counters */
    bool modes_given;  /* the name says whether user space and the kernel count */
    bool most_precise; /* :P, as precise as the PMU allows */
    bool narrowed;     /* to user space, by event_open(), for want of permission */
    bool per_socket;   /* it counts for a whole socket or device, on `socket_cpus` alone */
    CpuSet socket_cpus;
    double scale; /* a count times this is in `unit`; 0 for a plain count */
    char unit[32];
} Event;

typedef VEC(Event) EventList;

/* Returns NULL where the event does not count. */
const EventCode *event_code_on(const Event *event, int cpu);

/* Whether it counts nanoseconds of CPU time. */
bool event_is_clock(const Event *event);

typedef enum EventSource {
    SOURCE_SOFTWARE,
    SOURCE_HARDWARE,
    SOURCE_CACHE,
    SOURCE_LIBPFM,
    SOURCE_SYSFS,
    SOURCE_TRACEPOINT,
} EventSource;

const char *event_source_name(EventSource source);

typedef struct NameVisitor {
    /* A negative errno ends the visit, and is its result. */
    int (*visit)(void *context, EventSource source, const char *name, const char *description);
    void *context;
} NameVisitor;

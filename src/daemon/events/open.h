/* perf_event_open(2): what this kernel and PMU can do, and why they refuse. */
#pragma once

#include <sys/types.h>

#include "daemon/events/event.h"

enum { ANY_CPU = -1, ANY_TASK = -1 }; /* as the kernel spells them */

typedef struct EventTarget {
    pid_t tid; /* 0 is the calling thread */
    int cpu;
} EventTarget;

/*
 * Opens `attr`, which the caller made from one of the event's codes, and returns the descriptor.
 * `attr` is left as it was really opened. Where the kernel allows a task's user space alone and the
 * name did not ask for more, the event is narrowed to that, and renamed.
 *
 * It fails with the cause and a remedy: -EOPNOTSUPP if this machine cannot count or sample the
 * event, -EACCES, -ESRCH, -ENXIO for an offline CPU, -EMFILE, or what else the kernel said.
 */
int event_open(Event *event, struct perf_event_attr *attr, EventTarget target, Error *error);

/* Opens the event for counting and closes it again. */
int event_try(Event *event, const EventCode *code, EventTarget target, Error *error);

/* The same, on the first online CPU that has the event. */
int event_try_anywhere(const Pmus *pmus, Event *event, pid_t tid, Error *error);

/* Explains a failure to get a file descriptor. Returns `code`. */
int event_explain_descriptors(int code, Error *error);

/*
 * Returns a descriptor that keeps the cores' PMU set up, or a negative errno. On x86 the first
 * hardware event allocates buffers for every CPU and the last frees them, so hold one while trying
 * many.
 */
int event_hold_pmu(void);

/* Clears what the running kernel is too old for, or was built without. */
void event_drop_unsupported(struct perf_event_attr *attr);

/* How many events the PMU of an online CPU takes at once, up to `limit`. Found by opening them. */
int event_count_hardware_counters(const Pmus *pmus, int cpu, int limit);

/* Reads kernel.perf_event_NAME. */
long event_sysctl(const char *name, long fallback);

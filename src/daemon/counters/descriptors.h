/* The open events that together count one thing: one for a CPU, or one for each of many threads. */
#pragma once

#include "daemon/counters/tasks.h"
#include "daemon/events/open.h"

/* All zeros is none. */
typedef VEC(int) Descriptors;

/* Stops the events, though another may hold one of the descriptors too, and closes them. */
void descriptors_deinit(Descriptors *fds);

/*
 * Opens `attr` on the whole of `cpu` or, given `tasks`, on each of these and on what they start.
 * Tasks that have ended are passed over, and so are forbidden ones once one has opened. The errors
 * are those of event_open(); after one, `fds` holds those that did open.
 */
int descriptors_open(Descriptors *fds, Event *event, struct perf_event_attr *attr,
                     const TaskList *tasks, int cpu, Error *error);

int descriptors_switch(const Descriptors *fds, bool running);

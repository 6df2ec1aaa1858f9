/* The events that the kernel defines for every processor, under the names that perf gives them. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/events/event.h"

/* Sets the type and config. Case does not matter. */
bool generic_find(const char *name, struct perf_event_attr *attr);

int generic_visit(const NameVisitor *visitor);

/* The kernel's tracepoints, from tracefs at either of its usual places. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/events/event.h"

/* Whether tracefs is mounted, and this process may read it. */
bool tracepoint_readable(const Pmus *pmus);

/* Sets the type and config for `SYSTEM:NAME`. */
bool tracepoint_find(const Pmus *pmus, const char *name, struct perf_event_attr *attr);

int tracepoint_visit(const Pmus *pmus, const NameVisitor *visitor);

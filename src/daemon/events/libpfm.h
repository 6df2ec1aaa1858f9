/* The processor's own events, from libpfm4's tables. Any thread may call these. */
#pragma once

#include <linux/perf_event.h>

#include "daemon/events/event.h"

/* -ENOENT for an unknown event, and -EINVAL with the cause for a wrong unit mask or modifier. */
int libpfm_find(const char *name, struct perf_event_attr *attr, Error *error);

/* Visits the events of the cores, once for each unit mask. */
int libpfm_visit(const NameVisitor *visitor);

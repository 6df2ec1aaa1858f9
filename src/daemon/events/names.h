/* Every event that has a name on this machine. */
#pragma once

#include "daemon/events/pmus.h"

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

/* Visits the sources in the order above. */
int event_names_visit(const Pmus *pmus, const NameVisitor *visitor);

/*
 * Words why `name` was not found, with the names nearest to it. With -EINVAL as `code`, `error`
 * holds the cause already. Returns -EINVAL.
 */
int event_names_explain(const Pmus *pmus, const char *name, int code, Error *error);

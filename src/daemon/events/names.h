/* Every event that has a name on this machine. */
#pragma once

#include "daemon/events/event.h"

/* Visits the sources in the order of EventSource. */
int event_names_visit(const Pmus *pmus, const NameVisitor *visitor);

/*
 * Explains why `name` was not found, with the names nearest to it. With -EINVAL as `code`, `error`
 * holds the cause already. Returns -EINVAL.
 */
int event_names_explain(const Pmus *pmus, const char *name, int code, Error *error);

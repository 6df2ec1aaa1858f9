/*
 * Events that are spelt in a PMU's own terms. In sysfs, format/TERM says which bits a term fills,
 * and events/ALIAS holds the terms of an event that has a name.
 */
#pragma once

#include "daemon/events/event.h"

/* Adds the codes for `PMU/TERMS/` to `event`. With several kinds of core, `cpu` stands for all. */
int pmu_terms_parse(const Pmus *pmus, const char *pmu, const char *terms, Event *event,
                    Error *error);

/* The same for an alias that was typed without its PMU. -ENOENT if no PMU has it. */
int pmu_terms_find_alias(const Pmus *pmus, const char *alias, Event *event, Error *error);

/* Notes in `event` where it counts, if `type` is that of a socket's or a device's PMU. */
void pmu_terms_find_socket(const Pmus *pmus, uint32_t type, Event *event);

/* Visits each alias, as `PMU/ALIAS/`. */
int pmu_terms_visit(const Pmus *pmus, const NameVisitor *visitor);

/*
 * Events as people type them, turned into what perf_event_open(2) takes. Nothing here opens one.
 *
 *     cycles:pp  cpu-clock:uk         the kernel's generic events, with perf's modifiers
 *     r00c0                           a raw code
 *     cpu/event=0xc0,umask=1/u        a PMU's terms and named events, from sysfs
 *     sched:sched_switch              a tracepoint, from tracefs
 *     INST_RETIRED:ANY_P:c=1          libpfm4's names, unit masks and modifiers
 */
#pragma once

#include "daemon/events/event.h"

/* Parses one event. A name that is wrong is -EINVAL, with the cause or the nearest names. */
int event_parse(const Pmus *pmus, const char *text, Event *out, Error *error);

/* Appends the events of a list, separated by commas or spaces. */
int event_parse_list(const Pmus *pmus, const char *text, EventList *out, Error *error);

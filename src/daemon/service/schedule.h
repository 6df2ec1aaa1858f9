/*
 * Says when a window should end: at each multiple of the interval since 1970, and when the clock
 * has been set or the machine has slept, so that no window spans a jump.
 */
#pragma once

#include <systemd/sd-event.h>

#include "common/base/clock.h"
#include "common/base/macro.h"

typedef struct Schedule Schedule;

int schedule_new(Schedule **out, sd_event *loop, const Clock *clock, void (*due)(void *context),
                 void *context);
void schedule_free(Schedule *schedule);

/* Calls `due` if the window should end. The timer calls this; so does a test with its own clock. */
int schedule_wake(Schedule *schedule, bool clock_was_set);

/* With 0, only a jump ends a window. */
int schedule_set_interval(Schedule *schedule, uint64_t interval_ns);

/* Since 1970; 0 if there is no interval. */
uint64_t schedule_next_ns(const Schedule *schedule);

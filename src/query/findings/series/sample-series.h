/* Turns a profile's samples into series of CPU time, waiting and new processes. */
#pragma once

#include "query/findings/series/series.h"

/* Returns 0 or -ENOMEM. */
int series_add_samples(SeriesSet *set, const Profile *profile);

/* How finely a source's samples are placed in time: one of the STEP_ values. */
uint32_t source_step(const Profile *profile, const Source *source);

/*
 * The event that is taken for CPU time: a clock or, failing that, one that was sampled at a
 * frequency. It is EVENT_ANY if there is none.
 */
uint32_t profile_cpu_event(const Profile *profile);

/* The seconds that a count of such an event, or of waiting, stands for. */
double count_seconds(const Profile *profile, uint32_t event, Count count);

/* Whether a program is perfsnap itself, or stands for those that it did not record. */
bool program_is_unjudged(const char *name);

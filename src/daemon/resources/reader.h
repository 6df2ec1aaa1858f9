/*
 * Takes a reading: what the machine, its cgroups and its larger processes have used since the last
 * one. It opens files, so it runs in a job, and it shares nothing with any other thread.
 */
#pragma once

#include "daemon/resources/hierarchies.h"
#include "daemon/resources/resident.h"
#include "daemon/settings/recording-options.h"

enum { LARGE_PROCESSES_MAX = 20 }; /* in each reading; the smaller ones are left out */

typedef struct ResourceReader ResourceReader;

/* The Usages have no times, and the first reading has no figures. */
typedef struct ResourceReading {
    ResidentProcesses processes; /* the caller lists all. Include= and Exclude= are left to it */
    CgroupUsage cgroups;
    Usage machine;
    uint64_t read_ns; /* monotonic: when it began */
    uint64_t cpu_ns;  /* that it took */
} ResourceReading;

void resource_reading_deinit(ResourceReading *reading);

/* Opens no file. */
int resource_reader_new(ResourceReader **out, const RecordingOptions *options);
void resource_reader_free(ResourceReader *reader); /* takes NULL */

/* After a failure the reading has no figures, and the next one is a first one. */
int resource_reader_read(ResourceReader *reader, ResourceReading *reading);

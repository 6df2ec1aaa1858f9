/* The kernel's accounting of what the machine, a cgroup or a process used, over an interval. */
#pragma once

#include "common/profile/string-table.h"

#define NO_LIMIT UINT64_C(0)
#define MICROCORES_PER_CORE UINT64_C(1000000)

/* The spool and the history store these numbers: add to the end. */
typedef enum Resource {
    /* Amounts within the interval, which add up. */
    RESOURCE_CPU_NS,
    RESOURCE_STEAL_NS,
    RESOURCE_THROTTLED_NS, /* by a CPU quota; this is not the throttling of sampling */
    RESOURCE_PERIODS,      /* of the quota, in which the cgroup ran */
    RESOURCE_THROTTLED_PERIODS,
    RESOURCE_CPU_PRESSURE_NS, /* the time in which some task was stalled, from PSI */
    RESOURCE_MEMORY_PRESSURE_NS,
    RESOURCE_IO_PRESSURE_NS,
    RESOURCE_OOM_KILLS,
    RESOURCE_READ_BYTES,
    RESOURCE_WRITTEN_BYTES,

    /* Levels. Memory is resident memory for a process, and what is not available for the machine.
     */
    RESOURCE_MEMORY_START_BYTES,
    RESOURCE_MEMORY_PEAK_BYTES,    /* the highest reading */
    RESOURCE_MEMORY_BYTES,         /* this and the limits are as of the interval's end */
    RESOURCE_MEMORY_LIMIT_BYTES,   /* or NO_LIMIT */
    RESOURCE_CPU_LIMIT_MICROCORES, /* or NO_LIMIT */
    RESOURCES,
} Resource;

static inline bool resource_is_amount(Resource resource)
{
    return resource < RESOURCE_MEMORY_START_BYTES;
}

typedef enum UsageScope { USAGE_OF_MACHINE, USAGE_OF_CGROUP, USAGE_OF_PROCESS } UsageScope;

/* A cgroup's figures include those of the cgroups below it. */
typedef struct Usage {
    uint32_t source;
    UsageScope scope;
    StringId cgroup;           /* also of a process */
    uint32_t process;          /* with USAGE_OF_PROCESS */
    uint64_t start_ns, end_ns; /* since 1970, in whole milliseconds, within the source */
    uint32_t known;            /* a bit for each Resource; the other values are 0 */
    uint64_t values[RESOURCES];
} Usage;

static inline bool usage_has(const Usage *usage, Resource resource)
{
    return usage->known >> resource & 1;
}

static inline void usage_set(Usage *usage, Resource resource, uint64_t value)
{
    usage->known |= UINT32_C(1) << resource;
    usage->values[resource] = value;
}

/* Extends `total` by a later interval of the same machine, cgroup or process. */
void usage_add(Usage *total, const Usage *later);

/*
 * The part of an interval within a span that overlaps it. Amounts are shared by time, so that
 * adjacent parts add up exactly. Memory is taken to change evenly.
 */
Usage usage_within(const Usage *usage, uint64_t start_ns, uint64_t end_ns);

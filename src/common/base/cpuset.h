/* Sets of CPU numbers. All zeros is the empty set. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

enum { CPU_LIMIT = 8192 }; /* the most that Linux can be built for */

typedef struct CpuSet {
    uint64_t words[CPU_LIMIT / 64];
} CpuSet;

/* Reads `0-3,8` or `0 2 4`. Empty text is the empty set. */
int cpuset_parse(const char *text, CpuSet *out, Error *error);

/* Appends the set as the kernel spells it: `0-3,8`. */
void cpuset_format(const CpuSet *set, Buffer *out);

void cpuset_add(CpuSet *set, int cpu);
void cpuset_add_all(CpuSet *set, const CpuSet *other);
void cpuset_remove(CpuSet *set, int cpu);
bool cpuset_has(const CpuSet *set, int cpu);
int cpuset_count(const CpuSet *set);

/* The lowest member that is `cpu` or above, or -1. */
int cpuset_next(const CpuSet *set, int cpu);

#define CPUSET_FOREACH(cpu, set)                                                                   \
    for (int cpu = cpuset_next(set, 0); cpu >= 0; cpu = cpuset_next(set, cpu + 1))

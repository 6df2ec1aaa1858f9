/* Reads the resident memory of the larger processes, from /proc. */
#pragma once

#include "common/profile/usage.h"
#include "daemon/processes/cgroups.h"
#include "daemon/resources/kept-files.h"

#define LARGE_PROCESS_BYTES (16 * MIB) /* a smaller one is left out */

typedef struct ResidentProcess {
    uint64_t id; /* a ProcessImage's */
    pid_t pid;
    bool is_new; /* it has started since the last reading */

    /* The answer. */
    Usage usage; /* without times */
    CgroupReading *cgroup;
} ResidentProcess;

typedef VEC(ResidentProcess) ResidentProcesses;

/* What the last reading saw of each process. Set the first field. */
typedef struct ResidentMemory {
    KeptFiles *files;
    Map processes; /* by id */
} ResidentMemory;

void resident_processes_deinit(ResidentProcesses *processes);
void resident_memory_deinit(ResidentMemory *memory);

/* Cuts a list of all processes down to at most `max_count` large ones, the largest first. */
int resident_memory_read(ResidentMemory *memory, ResidentProcesses *processes, size_t max_count);

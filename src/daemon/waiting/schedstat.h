/* What the scheduler has counted for a thread. Reading it takes no lock of the thread's process. */
#pragma once

#include <sys/types.h>

#include "common/base/macro.h"

typedef struct Schedstat {
    uint64_t run_ns, run_delay_ns;
    uint64_t arrivals; /* on a CPU */
} Schedstat;

int schedstat_read(pid_t pid, pid_t tid, Schedstat *out);

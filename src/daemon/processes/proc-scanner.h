/* Runs scans of /proc and of the cgroups on another thread, no more often than they are worth. */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/cgroups.h"
#include "daemon/processes/proc-scan.h"

/* Set the first four fields. */
typedef struct ProcScanner {
    Processes *processes;
    Cgroups *cgroups;
    Pool *pool;
    pid_t root_pid; /* as for proc_scan_read() */

    bool wants_processes;
    uint64_t wanted_cgroup_id; /* or 0 */

    bool running;
    bool has_result;
    ProcScan result;
    uint64_t rest_until_ns;
    size_t cgroups_walked;
} ProcScanner;

void proc_scanner_deinit(ProcScanner *scanner);

/*
 * Call it after each round. It applies a finished scan once the records have caught up with it, and
 * then returns true. It also starts a scan that is wanted.
 */
bool proc_scanner_advance(ProcScanner *scanner, uint64_t horizon_ns);

/* While it is busy, ended processes must stay in the table, or the scan would add them again. */
static inline bool proc_scanner_is_busy(const ProcScanner *scanner)
{
    return scanner->running || scanner->has_result;
}

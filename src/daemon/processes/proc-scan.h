/*
 * Reads the running processes from /proc: at the start, and again after records were lost.
 *
 * The scan runs on another thread while records keep arriving. So it notes when it read each
 * process, and any record that is newer than that takes precedence.
 */
#pragma once

#include "common/base/buffer.h"
#include "daemon/jobs/pool.h"
#include "daemon/processes/cgroups.h"
#include "daemon/processes/processes.h"

typedef struct AddressRange {
    uint64_t start, end; /* runtime addresses */
} AddressRange;

typedef VEC(AddressRange) AddressRanges;

/*
 * Appends the executable mappings that an open /proc/PID/maps lists now, in order. `with_data` adds
 * the readable ones that are not of a device. It can block.
 */
int proc_read_ranges(int maps_fd, bool with_data, AddressRanges *out);

/*
 * Finds the one of those mappings that holds an address, at a far lower cost. It can block. Fails
 * with -ENOENT if none does, -ESRCH after an exec or exit, and -ENOTSUP before Linux 6.11.
 */
int proc_find_range(int maps_fd, bool with_data, uint64_t runtime_address, AddressRange *out);

typedef struct ScannedTask {
    pid_t tid;
    char name[TASK_NAME_BYTES];
} ScannedTask;

typedef struct ScannedProcess {
    pid_t pid, parent_pid;
    pid_t live_tid;      /* one that has not ended, as the main thread may have */
    uint64_t read_ns;    /* monotonic */
    uint64_t started_ns; /* since 1970, to a clock tick */
    bool is_fork;        /* it has not called exec since */
    char name[TASK_NAME_BYTES];
    char *exe;
    CgroupReading *cgroup;
    VEC(ScannedTask) tasks; /* those that have not ended */
    Buffer maps;            /* the executable lines of /proc/PID/maps */
} ScannedProcess;

/* All zeros is an empty scan. */
typedef struct ProcScan {
    uint64_t start_ns, end_ns;
    VEC(ScannedProcess) processes;
} ProcScan;

void proc_scan_deinit(ProcScan *scan);

/* Call it once every record up to `end_ns` is applied. It consumes the scan. */
void proc_scan_apply(ProcScan *scan, Processes *processes);

/*
 * Runs scans of /proc and of the cgroup tree on `pool`, one at a time and with a pause after each.
 * Set the first four fields.
 */
typedef struct ProcScanner {
    Processes *processes;
    Cgroups *cgroups;
    Pool *pool;
    pid_t root_pid; /* if not 0, only this process, its descendants and ancestors are scanned */

    bool wants_processes, wants_cgroups;
    bool walked_cgroups; /* a walk has finished; the owner clears it */

    bool running;
    bool has_result;
    ProcScan result;
    uint64_t pause_until_ns;
    size_t cgroup_count; /* after the last walk */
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

/*
 * Reads the running processes from /proc: at the start, and again after records were lost.
 *
 * The scan runs on another thread while records keep arriving. So it notes when it read each
 * process, and any record that is newer than that takes precedence.
 */
#pragma once

#include "common/base/buffer.h"
#include "daemon/processes/processes.h"

typedef struct ScannedTask {
    pid_t tid;
    char name[TASK_NAME_BYTES];
} ScannedTask;

typedef struct ScannedProcess {
    pid_t pid, parent_pid;
    pid_t live_tid;      /* one that has not ended, as the main thread may have */
    uint64_t read_ns;    /* monotonic */
    uint64_t started_ns; /* since 1970, to a clock tick */
    char name[TASK_NAME_BYTES];
    char *exe, *cgroup;
    VEC(ScannedTask) tasks; /* those that have not ended */
    Buffer maps;            /* the executable lines of /proc/PID/maps */
} ScannedProcess;

/* All zeros is an empty scan. */
typedef struct ProcScan {
    uint64_t start_ns, end_ns;
    VEC(ScannedProcess) processes;
} ProcScan;

void proc_scan_deinit(ProcScan *scan);

/* Reads every process or, if `root_pid` is not 0, that one and its descendants. It opens files. */
int proc_scan_read(ProcScan *scan, pid_t root_pid);

/* Call it once every record up to `end_ns` is applied. It uses the scan up. */
void proc_scan_apply(ProcScan *scan, Processes *processes);

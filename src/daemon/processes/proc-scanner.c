#include "daemon/processes/proc-scanner.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#define REST_MIN_NS (200 * NS_PER_MS)
enum {
    REST_PER_WORK = 4, /* so endless losses keep the scans to a fifth of the time */

    /* No record reports a cgroup's removal, so the tree is read again after this many new ones. */
    CGROUPS_TURNOVER = 4096,
};

typedef struct ScanJob {
    Job job;
    ProcScanner *scanner;
    pid_t root_pid;
    bool reads_processes;
    uint64_t cgroup_id;
    ProcScan scan;
    Cgroups cgroups;
    int scan_error, cgroups_error;
    uint64_t took_ns;
} ScanJob;

static void run_scan(Job *job)
{
    ScanJob *scan_job = CONTAINER_OF(job, ScanJob, job);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    scan_job->cgroups_error = cgroups_read(&scan_job->cgroups);
    if (scan_job->reads_processes)
        scan_job->scan_error = proc_scan_read(&scan_job->scan, scan_job->root_pid);
    scan_job->took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void finish_scan(Job *job)
{
    ScanJob *scan_job = CONTAINER_OF(job, ScanJob, job);
    ProcScanner *scanner = scan_job->scanner;
    scanner->running = false;
    scanner->rest_until_ns = monotonic_ns() + MAX(REST_MIN_NS, scan_job->took_ns * REST_PER_WORK);

    if (scan_job->cgroups_error == 0 || scan_job->cgroups_error == -ENOSPC) {
        cgroups_deinit(scanner->cgroups);
        *scanner->cgroups = TAKE(scan_job->cgroups);
    }
    if (scan_job->cgroup_id != 0 && !cgroups_path(scanner->cgroups, scan_job->cgroup_id))
        cgroups_add(scanner->cgroups, scan_job->cgroup_id, "");
    scanner->cgroups_walked = scanner->cgroups->paths.entries.count;

    if (scan_job->scan_error < 0) {
        log_warning(scan_job->scan_error, "cannot read the running processes from /proc: %m");
        scanner->wants_processes = true;
    } else if (scan_job->reads_processes) {
        scanner->result = TAKE(scan_job->scan);
        scanner->has_result = true;
    }
}

static void destroy_scan(Job *job)
{
    ScanJob *scan_job = CONTAINER_OF(job, ScanJob, job);
    proc_scan_deinit(&scan_job->scan);
    cgroups_deinit(&scan_job->cgroups);
    free(scan_job);
}

static void start(ProcScanner *scanner)
{
    ScanJob *scan_job = malloc(sizeof(*scan_job));
    if (!scan_job)
        return;
    *scan_job = (ScanJob){
        .job = {.run = run_scan, .finish = finish_scan, .destroy = destroy_scan},
        .scanner = scanner,
        .root_pid = scanner->root_pid,
        .reads_processes = TAKE(scanner->wants_processes),
        .cgroup_id = TAKE(scanner->wanted_cgroup_id),
    };
    scanner->running = true;
    pool_submit(scanner->pool, &scan_job->job);
}

void proc_scanner_deinit(ProcScanner *scanner)
{
    proc_scan_deinit(&scanner->result);
}

bool proc_scanner_advance(ProcScanner *scanner, uint64_t horizon_ns)
{
    if (scanner->has_result && horizon_ns >= scanner->result.end_ns) {
        /* A process that is still stale after this requests another scan with its next sample. */
        scanner->wants_processes = scanner->result.start_ns <= scanner->processes->stale_ns;
        proc_scan_apply(&scanner->result, scanner->processes);
        proc_scan_deinit(&scanner->result);
        scanner->has_result = false;
        return true;
    }

    bool wanted =
        scanner->wants_processes || scanner->wanted_cgroup_id != 0 ||
        scanner->cgroups->paths.entries.count > scanner->cgroups_walked + CGROUPS_TURNOVER;
    if (wanted && !proc_scanner_is_busy(scanner) && horizon_ns >= scanner->rest_until_ns)
        start(scanner);
    return false;
}

#include "daemon/processes/proc-scan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "daemon/processes/ancestors.h"

#define MAPS_MAX_BYTES (256 * MIB) /* a million mappings; a process with more gets no names */

/* /proc gives start times in clock ticks, and by a different clock than the records do. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

#define PAUSE_MIN_NS (200 * NS_PER_MS)
enum {
    PAUSE_PER_WORK = 4, /* so endless losses keep the scans to a fifth of the time */

    /* No record reports a cgroup's removal, so the tree is read again after this many new ones. */
    CGROUPS_TURNOVER = 4096,
};

typedef struct ProcPath {
    char text[64];
} ProcPath;

typedef struct MapsLine {
    SidebandRecord record;
    bool is_code, is_readable;
} MapsLine;

static ProcPath proc_path(pid_t pid, pid_t tid, const char *file)
{
    ProcPath path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/task/%d/%s", pid, tid, file);
    return path;
}

static void scanned_process_deinit(ScannedProcess *process)
{
    free(process->exe);
    cgroup_reading_set(&process->cgroup, NULL);
    VEC_DEINIT(&process->tasks);
    buffer_deinit(&process->maps);
}

void proc_scan_deinit(ProcScan *scan)
{
    VEC_FOREACH (process, &scan->processes)
        scanned_process_deinit(process);
    VEC_DEINIT(&scan->processes);
}

static int add_task(ScannedProcess *process, pid_t tid, const ProcStat *stat)
{
    if (stat->state == 'Z' || stat->state == 'X')
        return 0;
    ScannedTask task = {.tid = tid};
    memcpy(task.name, stat->name, sizeof(task.name));
    if (process->live_tid == 0)
        process->live_tid = tid;
    return VEC_PUSH(&process->tasks, task);
}

/* A process that exits or is hidden is no failure, but our own lack of memory or descriptors is. */
static int unless_gone(int r)
{
    return r == -ENOMEM || r == -EMFILE || r == -ENFILE ? r : 0;
}

static int read_other_tasks(ScannedProcess *process)
{
    CLEANUP(closedirp) DIR *folder = opendir(proc_path(process->pid, process->pid, "..").text);
    if (!folder)
        return negative_errno();
    for (pid_t tid; (tid = proc_next_pid(folder));) {
        ProcStat stat;
        if (tid == process->pid)
            continue;
        int r = proc_read_stat(process->pid, tid, &stat);
        TRY(r < 0 ? unless_gone(r) : add_task(process, tid, &stat));
    }
    return 0;
}

/* Reads a number and the one character after it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* `START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH` */
static bool parse_mapping(char *line, MapsLine *out)
{
    SidebandRecord *record = &out->record;
    record->start = take_number(&line, 16);
    record->end = take_number(&line, 16);
    if (strcspn(line, " ") != strlen("rwxp"))
        return false;
    out->is_readable = line[0] == 'r';
    out->is_code = line[2] == 'x';
    record->is_shared = line[3] == 's';
    line += strlen("rwxp");
    record->file_offset = take_number(&line, 16);
    record->file.major = (uint32_t)take_number(&line, 16);
    record->file.minor = (uint32_t)take_number(&line, 16);
    record->file.inode = take_number(&line, 10);
    record->name = line + strspn(line, " ");
    return record->start < record->end;
}

/* Reading a device's memory can have effects. */
static bool is_plain_data(const MapsLine *line)
{
    const char *name = line->record.name;
    bool is_device = (text_after(name, "/dev/") && !mapping_is_anonymous(name) &&
                      !text_after(name, "/dev/shm/")) ||
                     text_after(name, "/sys/") || text_after(name, "anon_inode:");
    return line->is_readable && !is_device;
}

int proc_read_ranges(int maps_fd, bool with_data, AddressRanges *out)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(SYS(lseek(maps_fd, 0, SEEK_SET)));
    TRY(io_read_to_end(maps_fd, MAPS_MAX_BYTES, &text));
    char *rest = text.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        MapsLine parsed = {0};
        if (parse_mapping(line, &parsed) &&
            (parsed.is_code || (with_data && is_plain_data(&parsed))))
            TRY(VEC_PUSH(out, (AddressRange){parsed.record.start, parsed.record.end}));
    }
    return 0;
}

/* Linux's struct procmap_query, which older headers lack. */
typedef struct MapsQuery {
    uint64_t size, query_flags, query_address;
    uint64_t start, end, flags, page_size, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name_address, build_id_address;
} MapsQuery;

#define MAPS_QUERY _IOWR('f', 17, MapsQuery)
enum { MAPS_QUERY_READABLE = 1, MAPS_QUERY_EXECUTABLE = 4 };

int proc_find_range(int maps_fd, bool with_data, uint64_t runtime_address, AddressRange *out)
{
    char name[PATH_MAX] = "";
    MapsQuery query = {.size = sizeof(query),
                       .query_address = runtime_address,
                       .name_size = sizeof(name),
                       .name_address = (uintptr_t)name};
    int r = SYS(ioctl(maps_fd, MAPS_QUERY, &query));
    if (r < 0)
        return r == -ENOENT || r == -ESRCH ? r : -ENOTSUP;
    MapsLine line = {.record.name = name, .is_readable = query.flags & MAPS_QUERY_READABLE};
    if (!(query.flags & MAPS_QUERY_EXECUTABLE) && !(with_data && is_plain_data(&line)))
        return -ENOENT;
    *out = (AddressRange){query.start, query.end};
    return 0;
}

/*
 * Text that was moved to huge pages is anonymous code that exactly fills the gap between two
 * mappings of one file. Its offset follows from a neighbour that is text too, or from both if they
 * agree. Returns the one that it follows from, or NULL.
 */
static const SidebandRecord *origin_of_moved_text(const MapsLine *below, const MapsLine *above)
{
    const SidebandRecord *low = &below->record, *high = &above->record;
    if (low->file.inode == 0 || low->is_shared || mapping_is_anonymous(low->name) ||
        low->file.inode != high->file.inode || !text_equal(low->name, high->name))
        return NULL;
    bool agree = low->start - low->file_offset == high->start - high->file_offset;
    return below->is_code || agree ? low : above->is_code ? high : NULL;
}

static void put_moved_text(const SidebandRecord *origin, uint64_t start, uint64_t end, Buffer *out)
{
    buffer_printf(out, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " %x:%x %" PRIu64 " %s\n", start,
                  end, origin->file_offset + start - origin->start, origin->file.major,
                  origin->file.minor, origin->file.inode, origin->name);
}

/*
 * Keeps the lines of code. One that is added for moved text replaces the anonymous ones before it.
 */
static int read_maps(ScannedProcess *process)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, proc_path(process->pid, process->live_tid, "maps").text,
                     MAPS_MAX_BYTES, &text));
    char *rest = text.data;
    MapsLine below = {0};
    uint64_t moved_end = 0; /* of the anonymous code that adjoins `below` */
    for (char *line; (line = strsep(&rest, "\n"));) {
        MapsLine parsed = {0};
        const SidebandRecord *record = &parsed.record;
        if (!parse_mapping(line, &parsed))
            continue;
        if (parsed.is_code)
            buffer_printf(&process->maps, "%s\n", line);

        bool adjoins = record->start == moved_end;
        moved_end = record->end;
        if (adjoins && parsed.is_code && mapping_is_anonymous(record->name))
            continue;
        const SidebandRecord *origin = adjoins && below.record.end < record->start
                                           ? origin_of_moved_text(&below, &parsed)
                                           : NULL;
        if (origin)
            put_moved_text(origin, below.record.end, record->start, &process->maps);
        below = parsed;
    }
    return buffer_status(&process->maps);
}

static int read_exe(ScannedProcess *process)
{
    char path[PATH_MAX] = {0};
    TRY(SYS(
        readlink(proc_path(process->pid, process->live_tid, "exe").text, path, sizeof(path) - 1)));
    process->exe = strndup(path, path_length_undeleted(path));
    return process->exe ? 0 : -ENOMEM;
}

static uint64_t start_time_ns(const ProcStat *stat)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t boot_ns = clock_epoch_ns(CLOCK_BOOTTIME);
    return (boot_ns / tick_ns + stat->start_ticks) * tick_ns;
}

static int add_process(ProcScan *scan, pid_t pid, bool with_maps)
{
    CLEANUP(scanned_process_deinit)
    ScannedProcess process = {.pid = pid, .read_ns = monotonic_ns()};
    ProcStat stat;
    TRY(proc_read_stat(pid, pid, &stat));
    process.parent_pid = stat.parent_pid;
    process.is_fork = stat.is_fork;
    process.started_ns = start_time_ns(&stat);
    memcpy(process.name, stat.name, sizeof(process.name));

    TRY(add_task(&process, pid, &stat));
    if (stat.thread_count > 1)
        TRY(read_other_tasks(&process));
    if (process.live_tid == 0)
        return 0;
    TRY(unless_gone(read_exe(&process)));
    TRY(unless_gone(process.exe && with_maps ? read_maps(&process) : 0));
    TRY(unless_gone(cgroup_reading_take(&process.cgroup, pid, process.live_tid)));
    if (process.cgroup)
        process.cgroup->read_ns = process.read_ns;
    TRY(VEC_RESERVE(&scan->processes, 1));
    return VEC_PUSH(&scan->processes, TAKE(process));
}

static bool descends_from(pid_t pid, pid_t root_pid)
{
    ProcStat stat;
    for (int i = 0;
         i < ANCESTRY_MAX && pid != root_pid && pid > 0 && proc_read_stat(pid, pid, &stat) == 0;
         i++)
        pid = stat.parent_pid;
    return pid == root_pid;
}

/* They are never sampled, and are needed only for the lineage of those that are. */
static int add_ancestors(ProcScan *scan, pid_t pid)
{
    ProcStat stat;
    for (int i = 0; i < ANCESTRY_MAX && proc_read_stat(pid, pid, &stat) == 0; i++) {
        pid = stat.parent_pid;
        TRY(unless_gone(add_process(scan, pid, false)));
    }
    return 0;
}

/* Reads every process or, if `root_pid` is not 0, that one and its relatives. It can block. */
static int proc_scan_read(ProcScan *scan, pid_t root_pid)
{
    scan->start_ns = monotonic_ns();
    CLEANUP(closedirp) DIR *proc = opendir("/proc");
    if (!proc)
        return negative_errno();
    for (pid_t pid; (pid = proc_next_pid(proc));)
        if (root_pid == 0 || descends_from(pid, root_pid))
            TRY(unless_gone(add_process(scan, pid, true)));
    if (root_pid != 0)
        TRY(add_ancestors(scan, root_pid));
    scan->end_ns = monotonic_ns();
    return 0;
}

static void update_maps(Processes *processes, ProcessImage *image, ScannedProcess *scanned)
{
    Maps *maps = NULL;
    MapsLine parsed = {.record = {.kind = SIDEBAND_MMAP,
                                  .time_ns = scanned->read_ns,
                                  .pid = scanned->pid,
                                  .tid = scanned->live_tid}};
    char *rest = scanned->maps.data;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &parsed))
            processes_map(processes, &maps, &parsed.record);
    for (uint32_t i = 0; maps && i < maps->count; i++)
        maps->mappings[i].mapped_by = 0;

    for (uint32_t i = 0; image->maps && i < image->maps->count; i++)
        if (image->maps->mappings[i].since_ns >= scanned->read_ns)
            maps_insert(&maps, &processes->files, &image->maps->mappings[i]);
    maps_unref(image->maps, &processes->files);
    image->maps = maps;
}

static void update_tasks(Processes *processes, ProcessImage *image, const ScannedProcess *scanned)
{
    VEC_FOREACH (scanned_task, &scanned->tasks) {
        Task *task = processes_get_task(processes, image, scanned_task->tid);
        if (!task)
            continue;
        task->born_ns = MAX(task->born_ns, scanned->read_ns);
        if (task->named_ns < scanned->read_ns)
            image_rename_task(image, task, scanned_task->name, scanned->read_ns);
    }
    MAP_FOREACH (Task, task, &image->tasks)
        if (task->born_ns < scanned->read_ns || task->ended_ns != 0)
            processes_end_task(processes, image, task, processes->files.now_ns);
}

/*
 * After a process has ended, its files may be overwritten and mapped again before the scan applies.
 */
static void unshare_later_files(Processes *processes, Maps *maps)
{
    for (uint32_t i = 0; maps && i < maps->count; i++) {
        Mapping *mapping = &maps->mappings[i];
        if (mapping->file && mapping->file->kind == FILE_MAPPED &&
            mapping->file->seen_ns > mapping->since_ns)
            files_unshare(&processes->files, &mapping->file, mapping->since_ns);
    }
}

/* Whether the scan saw this image, and not one that replaced it while records were lost. */
static bool is_same_image(const ProcessImage *image, const ScannedProcess *scanned)
{
    if (image->ended_ns != 0 && image->ended_ns < scanned->read_ns)
        return false;
    if (image->started_ns != 0 && image->started_ns + START_TOLERANCE_NS < scanned->started_ns)
        return false;
    return !image->exe || !scanned->exe || text_equal(image->exe, scanned->exe);
}

static void apply_process(Processes *processes, ScannedProcess *scanned)
{
    ProcessImage *image = processes_find(processes, scanned->pid);
    if (image && (image->born_ns >= scanned->read_ns ||
                  (processes_is_current(processes, image) && image->ended_ns == 0)))
        return;
    if (!image || !is_same_image(image, scanned))
        image = processes_start(processes, scanned->pid, 0);
    if (!image)
        return;

    if (!image->exe) {
        image->fixed_from_ns = processes->stale_ns;
        image->started_ns = scanned->started_ns;
        image->parent_pid = scanned->parent_pid;
        if (text_equal(image->name, NAME_UNKNOWN))
            memcpy(image->name, scanned->name, sizeof(image->name));
        image->revision++;
    }
    image->synced_ns = scanned->read_ns;
    image->awaits_exe = false;
    image->scanned_as_fork = scanned->is_fork;
    image_update_exe(image, scanned->exe);
    if (scanned->cgroup)
        cgroup_reading_set(&image->cgroup, scanned->cgroup);
    update_maps(processes, image, scanned);
    update_tasks(processes, image, scanned);
    if (image->live_tasks == 0)
        unshare_later_files(processes, image->maps);
}

void proc_scan_apply(ProcScan *scan, Processes *processes)
{
    VEC_FOREACH (scanned, &scan->processes)
        apply_process(processes, scanned);

    MAP_FOREACH (ProcessImage, image, &processes->images) {
        bool missing = image->born_ns < scan->start_ns && image->synced_ns < scan->start_ns;
        if (missing && image->ended_ns == 0 && !processes_is_current(processes, image))
            image->ended_ns = processes->files.now_ns;
        processes_find_parents(processes, image);
    }
}

typedef struct ScanJob {
    Job job;
    ProcScanner *scanner;
    pid_t root_pid;
    bool reads_processes;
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
    scanner->pause_until_ns =
        monotonic_ns() + MAX(PAUSE_MIN_NS, scan_job->took_ns * PAUSE_PER_WORK);

    if (unless_gone(scan_job->cgroups_error) == 0)
        cgroups_update(scanner->cgroups, &scan_job->cgroups);
    /* A sample that this walk came too early for asks again. */
    scanner->wants_cgroups = unless_gone(scan_job->cgroups_error) < 0;
    scanner->walked_cgroups = true;
    scanner->cgroup_count = scanner->cgroups->paths.entries.count;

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

static void start_scan(ProcScanner *scanner)
{
    ScanJob *scan_job = malloc(sizeof(*scan_job));
    if (!scan_job)
        return;
    *scan_job = (ScanJob){
        .job = {.run = run_scan, .finish = finish_scan, .destroy = destroy_scan},
        .scanner = scanner,
        .root_pid = scanner->root_pid,
        .reads_processes = TAKE(scanner->wants_processes),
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

    bool wanted = scanner->wants_processes || scanner->wants_cgroups ||
                  scanner->cgroups->paths.entries.count > scanner->cgroup_count + CGROUPS_TURNOVER;
    if (wanted && !proc_scanner_is_busy(scanner) && horizon_ns >= scanner->pause_until_ns)
        start_scan(scanner);
    return false;
}

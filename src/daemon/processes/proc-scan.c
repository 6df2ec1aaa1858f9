#include "daemon/processes/proc-scan.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"

#define MAPS_MAX_BYTES (256 * MIB) /* a million mappings; a process with more gets no names */
enum { ANCESTRY_MAX = 256 };       /* reused pids can make the chain of parents a loop */

/* /proc gives start times in clock ticks, and by a different clock than the records do. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

typedef struct ProcPath {
    char text[64];
} ProcPath;

static ProcPath proc_path(pid_t pid, pid_t tid, const char *file)
{
    ProcPath path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/task/%d/%s", pid, tid, file);
    return path;
}

static void scanned_process_deinit(ScannedProcess *process)
{
    free(process->exe);
    free(process->cgroup);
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

static int read_maps(ScannedProcess *process)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, proc_path(process->pid, process->live_tid, "maps").text,
                     MAPS_MAX_BYTES, &text));
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *permissions = strchr(line, ' ');
        if (permissions && strnlen(permissions, strlen(" rwx")) == strlen(" rwx") &&
            permissions[3] == 'x')
            buffer_printf(&process->maps, "%s\n", line);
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

static int read_cgroup(ScannedProcess *process)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, proc_path(process->pid, process->live_tid, "cgroup").text, MIB,
                     &text));
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *path = text_after(line, "0::");
        if (path)
            return (process->cgroup = strdup(path)) ? 0 : -ENOMEM;
    }
    return 0;
}

static uint64_t start_time_ns(const ProcStat *stat)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t boot_ns = clock_epoch_ns(CLOCK_BOOTTIME);
    return (boot_ns / tick_ns + stat->start_ticks) * tick_ns;
}

static int add_process(ProcScan *scan, pid_t pid)
{
    CLEANUP(scanned_process_deinit)
    ScannedProcess process = {.pid = pid, .read_ns = monotonic_ns()};
    ProcStat stat;
    TRY(proc_read_stat(pid, pid, &stat));
    process.parent_pid = stat.parent_pid;
    process.started_ns = start_time_ns(&stat);
    memcpy(process.name, stat.name, sizeof(process.name));

    TRY(add_task(&process, pid, &stat));
    if (stat.thread_count > 1)
        TRY(read_other_tasks(&process));
    if (process.live_tid == 0)
        return 0;
    TRY(unless_gone(read_exe(&process)));
    TRY(unless_gone(process.exe ? read_maps(&process) : 0));
    TRY(unless_gone(read_cgroup(&process)));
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

int proc_scan_read(ProcScan *scan, pid_t root_pid)
{
    scan->start_ns = monotonic_ns();
    CLEANUP(closedirp) DIR *proc = opendir("/proc");
    if (!proc)
        return negative_errno();
    for (pid_t pid; (pid = proc_next_pid(proc));)
        if (root_pid == 0 || descends_from(pid, root_pid))
            TRY(unless_gone(add_process(scan, pid)));
    scan->end_ns = monotonic_ns();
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
static bool parse_mapping(char *line, SidebandRecord *record)
{
    record->start = take_number(&line, 16);
    record->end = take_number(&line, 16);
    line += strcspn(line, " ");
    record->file_offset = take_number(&line, 16);
    record->file.major = (uint32_t)take_number(&line, 16);
    record->file.minor = (uint32_t)take_number(&line, 16);
    record->file.inode = take_number(&line, 10);
    record->name = line + strspn(line, " ");
    return record->start < record->end;
}

static void update_maps(Processes *processes, Program *program, ScannedProcess *scanned)
{
    Maps *maps = NULL;
    SidebandRecord record = {.kind = SIDEBAND_MMAP,
                             .time_ns = scanned->read_ns,
                             .pid = scanned->pid,
                             .tid = scanned->live_tid};
    char *rest = scanned->maps.data;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &record))
            processes_map(processes, &maps, &record);

    for (uint32_t i = 0; program->maps && i < program->maps->count; i++)
        if (program->maps->mappings[i].since_ns >= scanned->read_ns)
            maps_insert(&maps, &processes->files, &program->maps->mappings[i]);
    maps_unref(program->maps, &processes->files);
    program->maps = maps;
}

static void update_tasks(Processes *processes, Program *program, const ScannedProcess *scanned)
{
    VEC_FOREACH (scanned_task, &scanned->tasks) {
        Task *task = processes_get_task(processes, program, scanned_task->tid);
        if (!task)
            continue;
        task->born_ns = MAX(task->born_ns, scanned->read_ns);
        if (task->named_ns < scanned->read_ns)
            program_rename_task(program, task, scanned_task->name, scanned->read_ns);
    }
    MAP_FOREACH (Task, task, &program->tasks)
        if (task->born_ns < scanned->read_ns || task->ended_ns != 0)
            processes_end_task(processes, program, task, processes->files.now_ns);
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
            files_set_apart(&processes->files, &mapping->file, mapping->since_ns);
    }
}

/* Whether the scan saw this image, and not one that replaced it while records were lost. */
static bool is_same_program(const Program *program, const ScannedProcess *scanned)
{
    if (program->ended_ns != 0 && program->ended_ns < scanned->read_ns)
        return false;
    if (program->started_ns != 0 && program->started_ns + START_TOLERANCE_NS < scanned->started_ns)
        return false;
    return !program->exe || !scanned->exe || text_equal(program->exe, scanned->exe);
}

static void apply_process(Processes *processes, ScannedProcess *scanned)
{
    Program *program = processes_find(processes, scanned->pid);
    if (program && (program->born_ns >= scanned->read_ns ||
                    (processes_trusts(processes, program) && program->ended_ns == 0)))
        return;
    if (!program || !is_same_program(program, scanned))
        program = processes_start(processes, scanned->pid, 0);
    if (!program)
        return;

    if (!program->exe) {
        program->fixed_from_ns = processes->stale_ns;
        program->started_ns = scanned->started_ns;
        program->parent_pid = scanned->parent_pid;
        if (text_equal(program->name, NAME_UNKNOWN))
            memcpy(program->name, scanned->name, sizeof(program->name));
        program->revision++;
    }
    program->trusted_ns = scanned->read_ns;
    program->awaits_exe = false;
    program_learn_text(program, &program->exe, scanned->exe);
    program_learn_text(program, &program->cgroup, scanned->cgroup);
    program->cgroup_id = 0;
    update_maps(processes, program, scanned);
    update_tasks(processes, program, scanned);
    if (program->live_tasks == 0)
        unshare_later_files(processes, program->maps);
}

void proc_scan_apply(ProcScan *scan, Processes *processes)
{
    VEC_FOREACH (scanned, &scan->processes)
        apply_process(processes, scanned);

    MAP_FOREACH (Program, program, &processes->programs) {
        bool missing = program->born_ns < scan->start_ns && program->trusted_ns < scan->start_ns;
        if (missing && program->ended_ns == 0 && !processes_trusts(processes, program))
            program->ended_ns = processes->files.now_ns;
    }
}

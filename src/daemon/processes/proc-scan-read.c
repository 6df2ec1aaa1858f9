#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "daemon/processes/proc-scan.h"

#define MAPS_MAX_BYTES (256 * MIB) /* a million mappings; a process with more gets no names */
enum {
    ANCESTRY_MAX = 256, /* ends a walk that pids used again have turned into a loop */
    FIELD_PARENT = 4,   /* of /proc/PID/stat, as proc(5) counts */
    FIELD_THREADS = 20,
    FIELD_STARTED = 22,
};

typedef struct Stat {
    char name[TASK_NAME_BYTES];
    bool ended;
    uint64_t fields[FIELD_STARTED + 1];
} Stat;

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

static int read_stat(pid_t pid, pid_t tid, Stat *out)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, proc_path(pid, tid, "stat").text, 4 * KIB, &text));

    /* The name may hold anything, brackets too. */
    const char *name = strchr(buffer_text(&text), '(');
    const char *name_end = strrchr(buffer_text(&text), ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") R"))
        return -EBADMSG;
    *out = (Stat){.ended = name_end[2] == 'Z' || name_end[2] == 'X'};
    snprintf(out->name, sizeof(out->name), "%.*s", (int)(name_end - name - 1), name + 1);

    char *next = (char *)name_end + strlen(") R");
    for (int field = FIELD_PARENT; field <= FIELD_STARTED; field++)
        out->fields[field] = strtoull(next, &next, 10);
    return 0;
}

/* The next entry that is a number, or 0. */
static pid_t next_pid(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return (pid_t)pid;
    }
    return 0;
}

static int add_task(ScannedProcess *process, pid_t tid, const Stat *stat)
{
    if (stat->ended)
        return 0;
    ScannedTask task = {.tid = tid};
    memcpy(task.name, stat->name, sizeof(task.name));
    if (process->live_tid == 0)
        process->live_tid = tid;
    return VEC_PUSH(&process->tasks, task);
}

/* A process that ends or hides while it is read is no failure, but our own want of resources is. */
static int unless_gone(int r)
{
    return r == -ENOMEM || r == -EMFILE || r == -ENFILE ? r : 0;
}

static int read_other_tasks(ScannedProcess *process)
{
    CLEANUP(closedirp) DIR *folder = opendir(proc_path(process->pid, process->pid, "..").text);
    if (!folder)
        return negative_errno();
    for (pid_t tid; (tid = next_pid(folder));) {
        Stat stat;
        if (tid == process->pid)
            continue;
        int r = read_stat(process->pid, tid, &stat);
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
        const char *rights = strchr(line, ' ');
        if (rights && strnlen(rights, strlen(" rwx")) == strlen(" rwx") && rights[3] == 'x')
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

static uint64_t start_time_ns(const Stat *stat)
{
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t boot_ns = clock_epoch_ns(CLOCK_BOOTTIME);
    return (boot_ns / tick_ns + stat->fields[FIELD_STARTED]) * tick_ns;
}

static int add_process(ProcScan *scan, pid_t pid)
{
    CLEANUP(scanned_process_deinit)
    ScannedProcess process = {.pid = pid, .read_ns = monotonic_ns()};
    Stat stat;
    TRY(read_stat(pid, pid, &stat));
    process.parent_pid = (pid_t)stat.fields[FIELD_PARENT];
    process.started_ns = start_time_ns(&stat);
    memcpy(process.name, stat.name, sizeof(process.name));

    TRY(add_task(&process, pid, &stat));
    if (stat.fields[FIELD_THREADS] > 1)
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
    Stat stat;
    for (int i = 0;
         i < ANCESTRY_MAX && pid != root_pid && pid > 0 && read_stat(pid, pid, &stat) == 0; i++)
        pid = (pid_t)stat.fields[FIELD_PARENT];
    return pid == root_pid;
}

int proc_scan_read(ProcScan *scan, pid_t root_pid)
{
    scan->start_ns = monotonic_ns();
    CLEANUP(closedirp) DIR *proc = opendir("/proc");
    if (!proc)
        return negative_errno();
    for (pid_t pid; (pid = next_pid(proc));)
        if (root_pid == 0 || descends_from(pid, root_pid))
            TRY(unless_gone(add_process(scan, pid)));
    scan->end_ns = monotonic_ns();
    return 0;
}

/* Reads the states of threads from /proc. A process that is stuck in exec holds up the pass. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "daemon/processes/ancestors.h"
#include "daemon/waiting/task-source.h"

typedef struct ProcSource {
    TaskSource source;
    TaskQuery query;
    Map marks;    /* TaskMark by thread id */
    Map verdicts; /* by pid, for those of the last scan: `followed` or `ignored` */
} ProcSource;

#define STATUS_MAX_BYTES MIB /* it lists up to 65536 groups */

static char followed, ignored; /* only their addresses count */

typedef struct Scan {
    ProcSource *proc;
    TaskVisitor *visit;
    void *context;
} Scan;

typedef struct Schedstat {
    uint64_t run_delay_ns;
    uint64_t arrivals; /* on a CPU; 0 if the kernel does not count them */
} Schedstat;

static Schedstat read_schedstat(pid_t pid, pid_t tid)
{
    char path[64], line[80];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, tid);
    Schedstat counts = {0};
    char *next = io_read_line(AT_FDCWD, path, line, sizeof(line)) == 0 ? strchr(line, ' ') : NULL;
    if (next) {
        counts.run_delay_ns = strtoull(next, &next, 10);
        counts.arrivals = strtoull(next, &next, 10);
    }
    return counts;
}

static void describe_file(TaskRecord *record, bool wants_target)
{
    char link[64];
    snprintf(link, sizeof(link), "/proc/%d/task/%d/fd/%u", record->pid, record->header.tid,
             (unsigned)record->arguments[0]);
    TaskFile *file = &record->file;
    ssize_t length = readlink(link, file->name, sizeof(file->name) - 1);
    struct statx status;
    if (length <= 0 || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0)
        return;
    file->mode = status.stx_mode;
    if (text_after(file->name, "anon_inode:"))
        file->file_system = ANON_INODE_FS_MAGIC;
    if (wants_target && file->name[0] == '/' && (size_t)length < sizeof(file->name) - 1)
        file->name_bytes = (uint32_t)length + 1;
}

/* The line is `NUMBER ARGUMENTS... SP PC`, `-1 SP PC` or `running`. */
static void describe_call(TaskRecord *record, const TaskQuery *query)
{
    char path[64], line[256];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", record->pid, record->header.tid);
    record->syscall = SYSCALL_NUMBER_UNKNOWN;
    if (io_read_line(AT_FDCWD, path, line, sizeof(line)) < 0)
        return;
    if (text_equal(line, "running")) {
        record->state = STATE_ON_CPU;
        return;
    }
    char *next = line;
    record->syscall = (int32_t)strtol(next, &next, 10);
    for (int i = 0; i < SYSCALL_ARGUMENTS && record->syscall >= 0; i++)
        record->arguments[i] = strtoull(next, &next, 16);
    record->registers[PT_SP] = strtoull(next, &next, 16);
    record->registers[PT_PC] = strtoull(next, &next, 16);
    if ((uint32_t)record->syscall < SYSCALL_NUMBERS &&
        query->file_sources[record->syscall] == FILE_FROM_FD)
        describe_file(record, query->wants_targets);
}

static char state_of(const ProcStat *stat)
{
    switch (stat->state) {
    case 'R':
        return STATE_ON_CPU;
    case 'X':
        return STATE_ZOMBIE;
    case 'P':
        return 'I';
    case 't':
        return 'T';
    default:
        return stat->state;
    }
}

static int get_mark(ProcSource *proc, pid_t tid, TaskMark **out)
{
    *out = map_get(&proc->marks, (uint64_t)tid);
    if (*out)
        return 0;
    AUTO_FREE TaskMark *mark = TRY_ALLOC(calloc(1, sizeof(*mark)));
    TRY(map_put(&proc->marks, (uint64_t)tid, mark));
    *out = TAKE(mark);
    return 0;
}

static int scan_thread(const Scan *scan, pid_t pid, pid_t tid)
{
    ProcStat stat;
    int r = proc_read_stat(pid, tid, &stat);
    if (r < 0)
        return r == -ENOMEM || r == -EMFILE || r == -ENFILE ? r : 0; /* or it has gone */
    Schedstat counts = read_schedstat(pid, tid);

    TaskMark *mark = NULL;
    TRY(get_mark(scan->proc, tid, &mark));
    TaskMark now = {stat.start_ticks, counts.arrivals, .state = (uint8_t)state_of(&stat)};
    if (counts.arrivals > 0 && now.state != STATE_ON_CPU && memcmp(mark, &now, sizeof(now)) == 0)
        return scan->visit(scan->context, tid, NULL);

    TaskRecord record = {.header = {tid, true},
                         .pid = pid,
                         .state = (char)now.state,
                         .start_time = stat.start_ticks,
                         .run_delay_ns = counts.run_delay_ns,
                         .is_kernel_thread = stat.is_kernel_thread,
                         .run_check.switches = counts.arrivals,
                         .syscall = SYSCALL_NUMBER_NONE};
    if (record.state != STATE_ON_CPU && record.state != STATE_ZOMBIE && !record.is_kernel_thread)
        describe_call(&record, &scan->proc->query);
    now.state = (uint8_t)record.state;
    *mark = now;
    return scan->visit(scan->context, tid, &record);
}

static int scan_process(const Scan *scan, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/task", pid);
    CLEANUP(closedirp) DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOMEM || errno == EMFILE || errno == ENFILE ? negative_errno() : 0;
    for (pid_t tid; (tid = proc_next_pid(folder));)
        TRY(scan_thread(scan, pid, tid));
    return 0;
}

/* A process keeps its first verdict, even as an orphan. */
static char *judge(const ProcSource *proc, pid_t pid)
{
    ProcStat stat;
    for (int i = 0; i < ANCESTRY_MAX && pid > 0; i++, pid = stat.parent_pid) {
        char *verdict =
            pid == proc->query.pid ? &followed : map_get(&proc->verdicts, (uint64_t)pid);
        if (verdict)
            return verdict;
        if (proc_read_stat(pid, pid, &stat) < 0)
            break;
    }
    return &ignored;
}

static int scan_all(TaskSource *source, TaskVisitor *visit, void *context)
{
    ProcSource *proc = CONTAINER_OF(source, ProcSource, source);
    CLEANUP(closedirp) DIR *folder = opendir("/proc");
    if (!folder)
        return negative_errno();
    CLEANUP(map_deinit) Map verdicts = {0};
    for (pid_t pid; (pid = proc_next_pid(folder));) {
        char *verdict = proc->query.pid == 0 ? &followed : judge(proc, pid);
        TRY(map_put(&verdicts, (uint64_t)pid, verdict));
        if (verdict == &followed)
            TRY(scan_process(&(Scan){proc, visit, context}, pid));
    }
    map_deinit(&proc->verdicts);
    proc->verdicts = TAKE(verdicts);
    return 0;
}

static void forget(TaskSource *source, pid_t tid)
{
    free(map_remove(&CONTAINER_OF(source, ProcSource, source)->marks, (uint64_t)tid));
}

static void free_source(TaskSource *source)
{
    ProcSource *proc = CONTAINER_OF(source, ProcSource, source);
    MAP_FOREACH (TaskMark, mark, &proc->marks)
        free(mark);
    map_deinit(&proc->marks);
    map_deinit(&proc->verdicts);
    free(proc);
}

int proc_source_new(const TaskQuery *query, TaskSource **out)
{
    ProcSource *proc = TRY_ALLOC(malloc(sizeof(*proc)));
    *proc = (ProcSource){{scan_all, forget, forget, free_source, -1}, .query = *query};
    *out = &proc->source;
    return 0;
}

bool proc_thread_has_run(pid_t pid, pid_t tid, const RunCheck *check)
{
    return check->switches == 0 || read_schedstat(pid, tid).arrivals != check->switches;
}

/* The line has an id for each namespace, the innermost last. */
pid_t proc_thread_own_id(pid_t pid, pid_t tid)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/status", pid, tid);
    CLEANUP(buffer_deinit) Buffer status = {0};
    if (io_read_file(AT_FDCWD, path, STATUS_MAX_BYTES, &status) < 0)
        return 0;
    const char *line = strstr(buffer_text(&status), "\nNSpid:\t");
    if (!line)
        return tid; /* the kernel has no pid namespaces */
    return (pid_t)strtol(memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line)), NULL, 10);
}

#include "daemon/resources/resident.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/proc.h"
#include "common/base/text.h"
#include "daemon/resources/accounting.h"

typedef struct KnownProcess {
    uint64_t id;
    char folder[sizeof("/proc/-2147483648")];
    int statm_fd, cgroup_fd; /* or -1 */
    uint64_t bytes;
    bool is_in_root;
    bool was_seen; /* by the reading under way */
} KnownProcess;

void resident_processes_deinit(ResidentProcesses *processes)
{
    VEC_FOREACH (process, processes)
        cgroup_reading_set(&process->cgroup, NULL);
    VEC_DEINIT(processes);
}

static void forget_process(ResidentMemory *memory, KnownProcess *known)
{
    kept_files_close(memory->files, &known->statm_fd);
    kept_files_close(memory->files, &known->cgroup_fd);
    free(map_remove(&memory->processes, known->id));
}

void resident_memory_deinit(ResidentMemory *memory)
{
    MAP_FOREACH (KnownProcess, known, &memory->processes)
        forget_process(memory, known);
    map_deinit(&memory->processes);
}

static KnownProcess *add_process(ResidentMemory *memory, const ResidentProcess *process)
{
    AUTO_FREE KnownProcess *added = malloc(sizeof(*added));
    if (!added || map_put(&memory->processes, process->id, added) < 0)
        return NULL;
    *added = (KnownProcess){process->id, .statm_fd = -1, .cgroup_fd = -1};
    snprintf(added->folder, sizeof(added->folder), "/proc/%d", process->pid);
    return TAKE(added);
}

/* Leaves the usage empty if the process has gone, or is read for the first time. */
static int read_process(ResidentMemory *memory, ResidentProcess *process)
{
    KnownProcess *known = map_get(&memory->processes, process->id);
    bool has_baseline = known || process->is_new;
    if (!known)
        known = TRY_ALLOC(add_process(memory, process));
    if (kept_files_read(memory->files, &known->statm_fd, AT_FDCWD, known->folder, "statm") < 0)
        return 0;

    const char *pages = strchrnul(memory->files->text, ' ');
    Usage before = {0}, now = {0};
    usage_set(&before, RESOURCE_MEMORY_BYTES, known->bytes);
    known->bytes = strtoull(pages, NULL, 10) * (uint64_t)getpagesize();
    known->was_seen = true;
    usage_set(&now, RESOURCE_MEMORY_BYTES, known->bytes);
    if (has_baseline)
        process->usage = accounting_between(&before, BASELINE_WHOLE, &now);
    process->usage.scope = USAGE_OF_PROCESS;
    return 0;
}

/* Once a process has begun to exit, the kernel shows it in the root of every v1 hierarchy. */
static int read_cgroup(ResidentMemory *memory, ResidentProcess *process)
{
    KnownProcess *known = map_get(&memory->processes, process->id);
    TRY(kept_files_read(memory->files, &known->cgroup_fd, AT_FDCWD, known->folder, "cgroup"));
    AUTO_FREE CgroupReading *reading = TRY_ALLOC(cgroup_reading_parse(memory->files->text));
    ProcStat stat = {0};
    bool is_in_root = text_equal(cgroup_reading_path(reading), "/");
    if (is_in_root && !known->is_in_root)
        TRY(proc_read_stat(process->pid, process->pid, &stat));
    if (stat.is_exiting)
        return -ESRCH;
    known->is_in_root = is_in_root;
    process->cgroup = TAKE(reading);
    return 0;
}

/* By the peak, so that the interval in which a process shrinks is kept too. */
static uint64_t size_of(const ResidentProcess *process)
{
    return process->usage.values[RESOURCE_MEMORY_PEAK_BYTES];
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(size_of(b), size_of(a));
}

int resident_memory_read(ResidentMemory *memory, ResidentProcesses *processes, size_t max_count)
{
    VEC_FOREACH (process, processes)
        TRY(read_process(memory, process));
    MAP_FOREACH (KnownProcess, known, &memory->processes)
        if (!TAKE(known->was_seen))
            forget_process(memory, known);

    size_t kept = 0;
    VEC_FOREACH (process, processes)
        if (size_of(process) >= LARGE_PROCESS_BYTES)
            processes->items[kept++] = *process;
    processes->count = kept;
    VEC_SORT(processes, compare_sizes);

    kept = 0;
    VEC_FOREACH (process, processes)
        if (kept < max_count && read_cgroup(memory, process) == 0)
            processes->items[kept++] = *process;
    processes->count = kept;
    return 0;
}

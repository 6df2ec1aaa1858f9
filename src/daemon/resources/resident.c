#include "daemon/resources/resident.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/resources/accounting.h"

typedef struct LastReading {
    uint64_t id, cpu_ns, bytes;
    bool was_seen; /* by the reading under way */
} LastReading;

void resident_processes_deinit(ResidentProcesses *processes)
{
    VEC_FOREACH (process, processes)
        cgroup_reading_set(&process->cgroup, NULL);
    VEC_DEINIT(processes);
}

void resident_memory_deinit(ResidentMemory *memory)
{
    MAP_FOREACH (LastReading, last, &memory->processes)
        free(last);
    map_deinit(&memory->processes);
}

static int read_resident_bytes(pid_t pid, uint64_t *out)
{
    char path[sizeof("/proc/-2147483648/statm")];
    char pages[128];
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    TRY(io_read_line(AT_FDCWD, path, pages, sizeof(pages)));
    *out = strtoull(pages + strcspn(pages, " "), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
    return 0;
}

/* A process that has not run has not grown, and its CPU time is ten times as quick to get. */
static int read_again(pid_t pid, LastReading *last)
{
    clockid_t clock;
    TRY(-clock_getcpuclockid(pid, &clock));
    uint64_t cpu_ns = clock_ns(clock);
    if (cpu_ns == last->cpu_ns && last->bytes < LARGE_PROCESS_BYTES)
        return 0;
    last->cpu_ns = cpu_ns;
    return read_resident_bytes(pid, &last->bytes);
}

/* Leaves the usage empty if the process has gone, or is read for the first time. */
static int read_process(ResidentMemory *memory, ResidentProcess *process)
{
    LastReading *last = map_get(&memory->processes, process->id);
    bool has_baseline = last || process->is_new;
    if (!last) {
        AUTO_FREE LastReading *added = TRY_ALLOC(calloc(1, sizeof(*added)));
        added->id = process->id;
        TRY(map_put(&memory->processes, process->id, added));
        last = TAKE(added);
    }

    Usage before = {0}, now = {0};
    usage_set(&before, RESOURCE_MEMORY_BYTES, last->bytes);
    last->was_seen = read_again(process->pid, last) == 0;
    usage_set(&now, RESOURCE_MEMORY_BYTES, last->bytes);
    if (last->was_seen && has_baseline)
        process->usage = accounting_between(&before, BASELINE_WHOLE, &now);
    process->usage.scope = USAGE_OF_PROCESS;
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
    MAP_FOREACH (LastReading, last, &memory->processes)
        if (!TAKE(last->was_seen))
            free(map_remove(&memory->processes, last->id));

    size_t kept = 0;
    VEC_FOREACH (process, processes)
        if (size_of(process) >= LARGE_PROCESS_BYTES)
            processes->items[kept++] = *process;
    processes->count = kept;
    VEC_SORT(processes, compare_sizes);

    kept = 0;
    VEC_FOREACH (process, processes)
        if (kept < max_count &&
            cgroup_reading_take(&process->cgroup, process->pid, process->pid) == 0)
            processes->items[kept++] = *process;
    processes->count = kept;
    return 0;
}

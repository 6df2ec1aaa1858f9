#include "daemon/resources/accounting.h"

#include <ctype.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

#define V1_NO_MEMORY_LIMIT (UINT64_C(1) << 62) /* it reads as INT64_MAX, in whole pages */
enum { DISKS_MAX = 4096 };                     /* sysfs is asked each time about any more */

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

/* `text` may be NULL. */
static bool read_number(const char *text, uint64_t *out)
{
    text = text ? text + strspn(text, " ") : "";
    *out = strtoull(text, NULL, 10);
    return isdigit((unsigned char)*text);
}

/* What follows `key` in the first line that starts with it, or NULL. */
static const char *after_key(const char *text, const char *key)
{
    for (const char *line = text; line; line = next_line(line))
        if (text_after(line, key))
            return line + strlen(key);
    return NULL;
}

/* What follows `word` in this line, or NULL. */
static const char *after_word(const char *line, const char *word)
{
    const char *found = memmem(line, strcspn(line, "\n"), word, strlen(word));
    return found ? found + strlen(word) : NULL;
}

static void set_number(Totals *totals, Resource resource, const char *text, uint64_t unit)
{
    uint64_t number;
    if (read_number(text, &number))
        usage_set(&totals->usage, resource, number * unit);
}

/* CPU */

static void set_cpu_limit(Totals *totals, uint64_t quota_us, const char *period)
{
    uint64_t period_us;
    if (read_number(period, &period_us) && period_us > 0)
        usage_set(&totals->usage, RESOURCE_CPU_LIMIT_MICROCORES,
                  (uint64_t)((double)quota_us * MICROCORES_PER_CORE / (double)period_us));
}

static void parse_cpu_stat(const char *text, Totals *totals)
{
    set_number(totals, RESOURCE_CPU_NS, after_key(text, "usage_usec "), NS_PER_US);
    set_number(totals, RESOURCE_PERIODS, after_key(text, "nr_periods "), 1);
    set_number(totals, RESOURCE_THROTTLED_PERIODS, after_key(text, "nr_throttled "), 1);
    set_number(totals, RESOURCE_THROTTLED_NS, after_key(text, "throttled_usec "), NS_PER_US);
    set_number(totals, RESOURCE_THROTTLED_NS, after_key(text, "throttled_time "), 1);
}

/* `50000 100000` or `max 100000`. */
static void parse_cpu_max(const char *text, Totals *totals)
{
    uint64_t quota_us;
    if (read_number(text, &quota_us))
        set_cpu_limit(totals, quota_us, strchr(text, ' '));
}

/* It is -1 for none. */
static void parse_v1_quota(const char *text, Totals *totals)
{
    if (!read_number(text, &totals->quota_us))
        totals->quota_us = NO_LIMIT;
}

static void parse_v1_period(const char *text, Totals *totals)
{
    set_cpu_limit(totals, totals->quota_us, text);
}

static void parse_v1_cpu_usage(const char *text, Totals *totals)
{
    set_number(totals, RESOURCE_CPU_NS, text, 1);
}

static void parse_proc_stat(const char *text, Totals *totals)
{
    enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, FIELDS };
    char *next = (char *)text_after(text, "cpu ");
    if (!next)
        return;
    uint64_t ticks[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        ticks[i] = strtoull(next, &next, 10);
    uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t busy = ticks[USER] + ticks[NICE] + ticks[SYSTEM] + ticks[IRQ] + ticks[SOFTIRQ];
    usage_set(&totals->usage, RESOURCE_CPU_NS, busy * tick_ns);
    usage_set(&totals->usage, RESOURCE_STEAL_NS, ticks[STEAL] * tick_ns);

    uint64_t cpus = 0;
    for (const char *line = text; (line = next_line(line)) && text_after(line, "cpu");)
        cpus++;
    usage_set(&totals->usage, RESOURCE_CPU_LIMIT_MICROCORES, cpus * MICROCORES_PER_CORE);
}

/* Pressure */

/* `some avg10=0.00 avg60=0.00 avg300=0.00 total=120`, and a line like it for `full`. */
static void set_pressure(Totals *totals, Resource resource, const char *text)
{
    const char *some = after_key(text, "some ");
    if (some)
        set_number(totals, resource, after_word(some, "total="), NS_PER_US);
}

static void parse_cpu_pressure(const char *text, Totals *totals)
{
    set_pressure(totals, RESOURCE_CPU_PRESSURE_NS, text);
}

static void parse_memory_pressure(const char *text, Totals *totals)
{
    set_pressure(totals, RESOURCE_MEMORY_PRESSURE_NS, text);
}

static void parse_io_pressure(const char *text, Totals *totals)
{
    set_pressure(totals, RESOURCE_IO_PRESSURE_NS, text);
}

/* Memory */

static void parse_memory(const char *text, Totals *totals)
{
    set_number(totals, RESOURCE_MEMORY_BYTES, text, 1);
}

static void parse_memory_limit(const char *text, Totals *totals)
{
    uint64_t bytes;
    if (read_number(text, &bytes) && bytes < V1_NO_MEMORY_LIMIT)
        usage_set(&totals->usage, RESOURCE_MEMORY_LIMIT_BYTES, bytes);
}

static void parse_oom_kills(const char *text, Totals *totals)
{
    set_number(totals, RESOURCE_OOM_KILLS, after_key(text, "oom_kill "), 1);
}

static void parse_meminfo(const char *text, Totals *totals)
{
    uint64_t total, available;
    if (!read_number(after_key(text, "MemTotal:"), &total) ||
        !read_number(after_key(text, "MemAvailable:"), &available))
        return;
    usage_set(&totals->usage, RESOURCE_MEMORY_BYTES, (total - MIN(available, total)) * KIB);
    usage_set(&totals->usage, RESOURCE_MEMORY_LIMIT_BYTES, total * KIB);
}

/* I/O */

static void parse_vmstat(const char *text, Totals *totals)
{
    parse_oom_kills(text, totals);
    set_number(totals, RESOURCE_READ_BYTES, after_key(text, "pgpgin "), KIB);
    set_number(totals, RESOURCE_WRITTEN_BYTES, after_key(text, "pgpgout "), KIB);
}

/* Whether a device passes its I/O on to others, as LVM and RAID do. It is counted there again. */
static bool is_stacked(Map *disks, uint64_t major, uint64_t minor)
{
    static bool answers[] = {false, true};
    uint64_t device = major << 32 | minor;
    const bool *known = map_get(disks, device);
    if (known)
        return *known;

    char path[sizeof("/sys/dev/block/4294967295:4294967295/slaves")];
    snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/slaves", (unsigned)major, (unsigned)minor);
    CLEANUP(closedirp) DIR *slaves = opendir(path);
    bool stacked = false;
    for (const struct dirent *entry; slaves && (entry = readdir(slaves));)
        stacked |= entry->d_name[0] != '.';
    if (slaves && disks->entries.count < DISKS_MAX)
        (void)map_put(disks, device, &answers[stacked]);
    return stacked;
}

/* Sums the number after `word` over the lines that start with a disk's `MAJOR:MINOR`. */
static void sum_disks(Totals *totals, Resource resource, const char *text, const char *word)
{
    for (const char *line = text; line; line = next_line(line)) {
        uint64_t major, minor, bytes;
        if (read_number(line, &major) && read_number(after_word(line, ":"), &minor) &&
            read_number(after_word(line, word), &bytes) &&
            !(totals->disks && is_stacked(totals->disks, major, minor)))
            usage_set(&totals->usage, resource, totals->usage.values[resource] + bytes);
    }
}

static void parse_io_stat(const char *text, Totals *totals)
{
    usage_set(&totals->usage, RESOURCE_READ_BYTES, 0);
    usage_set(&totals->usage, RESOURCE_WRITTEN_BYTES, 0);
    sum_disks(totals, RESOURCE_READ_BYTES, text, " rbytes=");
    sum_disks(totals, RESOURCE_WRITTEN_BYTES, text, " wbytes=");
}

/* Newer kernels count only once a disk has had a limit, so no line does not mean no I/O. */
static void parse_v1_io(const char *text, Totals *totals)
{
    sum_disks(totals, RESOURCE_READ_BYTES, text, " Read ");
    sum_disks(totals, RESOURCE_WRITTEN_BYTES, text, " Write ");
}

const AccountingFile cgroup_v1_files[] = {
    {"cpuacct.usage", "cpuacct", parse_v1_cpu_usage, RESOURCES},
    {"cpu.stat", "cpu", parse_cpu_stat, RESOURCES},
    {"cpu.cfs_quota_us", "cpu", parse_v1_quota, RESOURCE_PERIODS},
    {"cpu.cfs_period_us", "cpu", parse_v1_period, RESOURCE_PERIODS},
    {"memory.usage_in_bytes", "memory", parse_memory, RESOURCES},
    {"memory.limit_in_bytes", "memory", parse_memory_limit, RESOURCES},
    {"memory.oom_control", "memory", parse_oom_kills, RESOURCE_OOM_KILLS},
    {"blkio.throttle.io_service_bytes_recursive", "blkio", parse_v1_io, RESOURCES},
    {0},
};

const AccountingFile cgroup_v2_files[] = {
    {"cpu.stat", NULL, parse_cpu_stat, RESOURCES},
    {"cpu.pressure", NULL, parse_cpu_pressure, RESOURCES},
    {"memory.pressure", NULL, parse_memory_pressure, RESOURCE_MEMORY_PRESSURE_NS},
    {"io.pressure", NULL, parse_io_pressure, RESOURCE_IO_PRESSURE_NS},
    {"cpu.max", "cpu", parse_cpu_max, RESOURCE_PERIODS},
    {"memory.current", "memory", parse_memory, RESOURCES},
    {"memory.max", "memory", parse_memory_limit, RESOURCES},
    {"memory.events", "memory", parse_oom_kills, RESOURCE_OOM_KILLS},
    {"io.stat", "io", parse_io_stat, RESOURCES},
    {0},
};

_Static_assert(MAX(ARRAY_LEN(cgroup_v1_files), ARRAY_LEN(cgroup_v2_files)) == CGROUP_FILES_MAX + 1,
               "a cgroup has room for a descriptor of each");

const AccountingFile machine_files[] = {
    {"stat", NULL, parse_proc_stat, RESOURCES},
    {"meminfo", NULL, parse_meminfo, RESOURCES},
    {"vmstat", NULL, parse_vmstat, RESOURCES},
    {"pressure/cpu", NULL, parse_cpu_pressure, RESOURCES},
    {"pressure/memory", NULL, parse_memory_pressure, RESOURCES},
    {"pressure/io", NULL, parse_io_pressure, RESOURCES},
    {0},
};

bool accounting_skip(const AccountingFile *file, const Usage *before, const Usage *machine,
                     Totals *now)
{
    Resource total = file->depends_on;
    if (total == RESOURCE_PERIODS)
        return usage_has(&now->usage, total) && now->usage.values[total] == 0;
    if (total == RESOURCES || !usage_has(before, total) || !usage_has(machine, total) ||
        machine->values[total] > 0)
        return false;
    usage_set(&now->usage, total, before->values[total]);
    return true;
}

/* Pressure can be hidden and shown again through cgroup.pressure, and then keeps its total. */
static bool started_at_zero(Resource resource, Baseline baseline)
{
    bool is_pressure = resource >= RESOURCE_CPU_PRESSURE_NS && resource <= RESOURCE_IO_PRESSURE_NS;
    return baseline == BASELINE_NEW || (baseline == BASELINE_WHOLE && !is_pressure);
}

Usage accounting_between(const Usage *before, Baseline baseline, const Usage *now)
{
    Usage usage = {0};
    for (Resource i = 0; i < RESOURCES; i++) {
        if (!usage_has(now, i))
            continue;
        if (!resource_is_amount(i))
            usage_set(&usage, i, now->values[i]);
        else if ((usage_has(before, i) || started_at_zero(i, baseline)) &&
                 now->values[i] >= before->values[i])
            usage_set(&usage, i, now->values[i] - before->values[i]);
    }
    if (usage_has(now, RESOURCE_MEMORY_BYTES)) {
        bool had_memory = usage_has(before, RESOURCE_MEMORY_BYTES) || baseline == BASELINE_NEW;
        uint64_t start = (had_memory ? before : now)->values[RESOURCE_MEMORY_BYTES];
        usage_set(&usage, RESOURCE_MEMORY_START_BYTES, start);
        usage_set(&usage, RESOURCE_MEMORY_PEAK_BYTES,
                  MAX(start, now->values[RESOURCE_MEMORY_BYTES]));
    }
    return usage;
}

#include "daemon/resources/accounting.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "support/unit.h"

#define UNKNOWN UINT64_MAX

static void parse(const AccountingFile *files, const char *name, const char *text, Totals *totals)
{
    while (!text_equal(files->name, name))
        files++;
    files->parse(text, totals);
}

static uint64_t value_of(const Usage *usage, Resource resource)
{
    return usage_has(usage, resource) ? usage->values[resource] : UNKNOWN;
}

#define V2_CPU_STAT                                                                                \
    "usage_usec 7000\nuser_usec 5000\nsystem_usec 2000\nnr_periods 40\nnr_throttled 30\n"          \
    "throttled_usec 900\nnr_bursts 0\nburst_usec 0\n"
#define PRESSURE                                                                                   \
    "some avg10=1.50 avg60=0.20 avg300=0.00 total=120\nfull avg10=0.00 avg60=0.00 avg300=0.00 "    \
    "total=80\n"
#define V2_IO                                                                                      \
    "8:16 rbytes=100 wbytes=20 rios=1 wios=2 dbytes=7 dios=1\n7:0 \n8:0 rbytes=3 wbytes=4\n"
#define V1_IO "8:0 Read 100\n8:0 Write 20\n8:0 Sync 120\n8:0 Total 120\n8:16 Read 3\nTotal 123\n"
#define PROC_STAT "cpu  100 20 30 4000 500 6 7 80 9 0\ncpu0 1 2\ncpu1 1 2\nintr 5 6\n"
#define MEMINFO "MemTotal:        1000 kB\nMemFree:          100 kB\nMemAvailable:     400 kB\n"

static const struct {
    const AccountingFile *files;
    const char *name, *text;
    Resource resource;
    uint64_t value;
} cases[] = {
    {cgroup_v2_files, "cpu.stat", V2_CPU_STAT, RESOURCE_CPU_NS, 7000000},
    {cgroup_v2_files, "cpu.stat", V2_CPU_STAT, RESOURCE_PERIODS, 40},
    {cgroup_v2_files, "cpu.stat", V2_CPU_STAT, RESOURCE_THROTTLED_PERIODS, 30},
    {cgroup_v2_files, "cpu.stat", V2_CPU_STAT, RESOURCE_THROTTLED_NS, 900000},
    {cgroup_v2_files, "cpu.stat", "usage_usec 7000\n", RESOURCE_THROTTLED_NS, UNKNOWN},
    {cgroup_v2_files, "cpu.max", "25000 50000\n", RESOURCE_CPU_LIMIT_MICROCORES, 500000},
    {cgroup_v2_files, "cpu.max", "max 100000\n", RESOURCE_CPU_LIMIT_MICROCORES, UNKNOWN},
    {cgroup_v2_files, "cpu.pressure", PRESSURE, RESOURCE_CPU_PRESSURE_NS, 120000},
    {cgroup_v2_files, "memory.pressure", PRESSURE, RESOURCE_MEMORY_PRESSURE_NS, 120000},
    {cgroup_v2_files, "io.pressure", PRESSURE, RESOURCE_IO_PRESSURE_NS, 120000},
    {cgroup_v2_files, "io.pressure", "some\nfull total=80\n", RESOURCE_IO_PRESSURE_NS, UNKNOWN},
    {cgroup_v2_files, "memory.current", "8192\n", RESOURCE_MEMORY_BYTES, 8192},
    {cgroup_v2_files, "memory.max", "4096\n", RESOURCE_MEMORY_LIMIT_BYTES, 4096},
    {cgroup_v2_files, "memory.max", "max\n", RESOURCE_MEMORY_LIMIT_BYTES, UNKNOWN},
    {cgroup_v2_files, "memory.events", "oom 5\noom_kill 2\noom_group_kill 1\n", RESOURCE_OOM_KILLS,
     2},
    {cgroup_v2_files, "io.stat", V2_IO, RESOURCE_READ_BYTES, 103},
    {cgroup_v2_files, "io.stat", V2_IO, RESOURCE_WRITTEN_BYTES, 24},
    {cgroup_v2_files, "io.stat", "", RESOURCE_WRITTEN_BYTES, 0},
    {cgroup_v1_files, "cpuacct.usage", "123\n", RESOURCE_CPU_NS, 123},
    {cgroup_v1_files, "cpu.stat", "nr_throttled 3\nthrottled_time 900\n", RESOURCE_THROTTLED_NS,
     900},
    {cgroup_v1_files, "memory.limit_in_bytes", "9223372036854771712\n", RESOURCE_MEMORY_LIMIT_BYTES,
     UNKNOWN},
    {cgroup_v1_files, "memory.oom_control", "oom_kill_disable 1\nunder_oom 0\noom_kill 4\n",
     RESOURCE_OOM_KILLS, 4},
    {cgroup_v1_files, "blkio.throttle.io_service_bytes_recursive", V1_IO, RESOURCE_READ_BYTES, 103},
    {cgroup_v1_files, "blkio.throttle.io_service_bytes_recursive", V1_IO, RESOURCE_WRITTEN_BYTES,
     20},
    {cgroup_v1_files, "blkio.throttle.io_service_bytes_recursive", "Total 0\n", RESOURCE_READ_BYTES,
     UNKNOWN},
    {machine_files, "stat", PROC_STAT, RESOURCE_CPU_NS, 1630 * NS_PER_MS},
    {machine_files, "stat", PROC_STAT, RESOURCE_STEAL_NS, 800 * NS_PER_MS},
    {machine_files, "stat", PROC_STAT, RESOURCE_CPU_LIMIT_MICROCORES, 2000000},
    {machine_files, "meminfo", MEMINFO, RESOURCE_MEMORY_BYTES, 600 * KIB},
    {machine_files, "meminfo", MEMINFO, RESOURCE_MEMORY_LIMIT_BYTES, 1000 * KIB},
    {machine_files, "vmstat", "pgpgin 3\npgpgout 5\noom_kill 1\n", RESOURCE_WRITTEN_BYTES, 5 * KIB},
};

START_TEST(each_file_gives_its_figure)
{
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        Totals totals = {0};
        parse(cases[i].files, cases[i].name, cases[i].text, &totals);
        ck_assert_msg(value_of(&totals.usage, cases[i].resource) == cases[i].value, "case %zu, %s",
                      i, cases[i].name);
    }
}
END_TEST

START_TEST(a_text_that_is_cut_anywhere_gives_no_larger_amount)
{
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        for (size_t size = 0; resource_is_amount(cases[i].resource) && cases[i].text[size];
             size++) {
            AUTO_FREE char *text = strndup(cases[i].text, size);
            Totals totals = {0};
            parse(cases[i].files, cases[i].name, text, &totals);
            ck_assert_uint_le(totals.usage.values[cases[i].resource], cases[i].value);
        }
}
END_TEST

static uint64_t v1_limit(const char *quota, const char *period)
{
    Totals totals = {0};
    parse(cgroup_v1_files, "cpu.cfs_quota_us", quota, &totals);
    parse(cgroup_v1_files, "cpu.cfs_period_us", period, &totals);
    return value_of(&totals.usage, RESOURCE_CPU_LIMIT_MICROCORES);
}

START_TEST(a_v1_quota_takes_two_files)
{
    ck_assert_uint_eq(v1_limit("150000\n", "100000\n"), 1500000);
    ck_assert_uint_eq(v1_limit("-1\n", "100000\n"), NO_LIMIT);
}
END_TEST

START_TEST(a_disk_that_lies_on_others_does_not_count_twice)
{
    CLEANUP(map_deinit) Map disks = {0};
    OK(map_put(&disks, UINT64_C(253) << 32 | 1, &(bool){true}));
    OK(map_put(&disks, UINT64_C(8) << 32, &(bool){false}));
    Totals totals = {.disks = &disks};
    parse(cgroup_v2_files, "io.stat", "253:1 rbytes=9 wbytes=0\n8:0 rbytes=9 wbytes=0\n", &totals);
    ck_assert_uint_eq(value_of(&totals.usage, RESOURCE_READ_BYTES), 9);
}
END_TEST

static uint64_t between(Resource resource, uint64_t earlier, Baseline baseline, uint64_t later)
{
    Usage before = {0}, now = {0};
    if (earlier != UNKNOWN)
        usage_set(&before, resource, earlier);
    usage_set(&now, resource, later);
    Usage usage = accounting_between(&before, baseline, &now);
    return value_of(&usage, resource);
}

START_TEST(a_total_counts_only_from_a_known_start)
{
    ck_assert_uint_eq(between(RESOURCE_CPU_NS, 5, BASELINE_PARTIAL, 7), 2);
    ck_assert_uint_eq(between(RESOURCE_CPU_NS, 9, BASELINE_WHOLE, 7), UNKNOWN);
    ck_assert_uint_eq(between(RESOURCE_CPU_NS, UNKNOWN, BASELINE_PARTIAL, 7), UNKNOWN);
    ck_assert_uint_eq(between(RESOURCE_PERIODS, UNKNOWN, BASELINE_WHOLE, 7), 7);
    ck_assert_uint_eq(between(RESOURCE_IO_PRESSURE_NS, UNKNOWN, BASELINE_WHOLE, 7), UNKNOWN);
    ck_assert_uint_eq(between(RESOURCE_IO_PRESSURE_NS, UNKNOWN, BASELINE_NEW, 7), 7);
}
END_TEST

UNIT_TESTS(each_file_gives_its_figure, a_text_that_is_cut_anywhere_gives_no_larger_amount,
           a_v1_quota_takes_two_files, a_disk_that_lies_on_others_does_not_count_twice,
           a_total_counts_only_from_a_known_start)

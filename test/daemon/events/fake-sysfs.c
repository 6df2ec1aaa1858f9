#include "fake-sysfs.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/macro.h"

#define ON(machine) (1U << FAKE_##machine)
#define ON_ALL (~0U)

static const struct {
    unsigned machines;
    const char *file, *text;
} pmu_files[] = {
    {ON_ALL, "software/type", "1"},
    {ON_ALL, "msr/type", "20"},
    {ON_ALL, "msr/format/event", "config:0-63"},
    {ON_ALL, "msr/events/tsc", "event=0x00"},

    {ON(AMD), "cpu/type", "4"},
    {ON(AMD), "cpu/format/event", "config:0-7,32-35"},
    {ON(AMD), "cpu/format/umask", "config:8-15"},
    {ON(AMD), "cpu/format/inv", "config:23"},
    {ON(AMD), "cpu/format/ldlat", "config1:0-15"},
    {ON(AMD), "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {ON(AMD), "cpu/events/by-mask", "event=0x11,umask=?"},
    {ON(AMD), "power/type", "21"},
    {ON(AMD), "power/cpumask", "0,4"},
    {ON(AMD), "power/format/event", "config:0-7"},
    {ON(AMD), "power/events/energy-pkg", "event=0x02"},
    {ON(AMD), "power/events/energy-pkg.scale", "2.5e-10"},
    {ON(AMD), "power/events/energy-pkg.unit", "Joules"},

    {ON(HYBRID), "cpu_core/type", "4"},
    {ON(HYBRID), "cpu_core/cpus", "0-3"},
    {ON(HYBRID), "cpu_core/format/event", "config:0-7"},
    {ON(HYBRID), "cpu_core/events/mem-stores", "event=0xcd"},
    {ON(HYBRID), "cpu_core/events/slots", "event=0x04"},
    {ON(HYBRID), "cpu_atom/type", "10"},
    {ON(HYBRID), "cpu_atom/cpus", "4-7"},
    {ON(HYBRID), "cpu_atom/format/event", "config:0-7"},
    {ON(HYBRID), "cpu_atom/events/mem-stores", "event=0xd0"},

    {ON(BIG_LITTLE), "armv8_cortex_a53/type", "8"},
    {ON(BIG_LITTLE), "armv8_cortex_a53/cpus", "0-3"},
    {ON(BIG_LITTLE), "armv8_cortex_a72/type", "9"},
    {ON(BIG_LITTLE), "armv8_cortex_a72/cpus", "4-5"},
};

void fake_sysfs_write(const FakeSysfs *sysfs, const char *file, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", sysfs->path, file);
    for (char *slash = path + strlen(sysfs->path); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    FILE *out = fopen(path, "we");
    if (!out || fprintf(out, "%s\n", text) < 0 || fclose(out) != 0)
        abort();
}

static void write_in(const FakeSysfs *sysfs, const char *folder, const char *file, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, file);
    fake_sysfs_write(sysfs, path, text);
}

FakeSysfs fake_sysfs_make(FakeMachine machine)
{
    FakeSysfs sysfs = {"/tmp/perfsnap-sysfs-XXXXXX"};
    if (!mkdtemp(sysfs.path))
        abort();
    fake_sysfs_write(&sysfs, "devices/system/cpu/online", "0-7");
    for (size_t i = 0; i < ARRAY_LEN(pmu_files); i++)
        if (pmu_files[i].machines & 1U << machine)
            write_in(&sysfs, "bus/event_source/devices", pmu_files[i].file, pmu_files[i].text);
    return sysfs;
}

void fake_sysfs_add_tracepoints(const FakeSysfs *sysfs, const char *mount_point)
{
    write_in(sysfs, mount_point, "available_events", "sched:sched_switch\nkmem:kfree");
    write_in(sysfs, mount_point, "events/sched/sched_switch/id", "60301");
    write_in(sysfs, mount_point, "events/kmem/kfree/id", "60302");
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void fake_sysfs_remove(FakeSysfs *sysfs)
{
    nftw(sysfs->path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

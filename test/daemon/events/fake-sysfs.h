/* Makes sysfs trees of machines that we don't have, in a temporary folder. A failure aborts. */
#pragma once

typedef enum FakeMachine {
    FAKE_NO_PMU,
    FAKE_AMD,        /* "cpu", with an event field in two parts, and a PMU of each socket */
    FAKE_HYBRID,     /* cpu_core (type 4) on CPUs 0-3, and cpu_atom (10) on 4-7 */
    FAKE_BIG_LITTLE, /* armv8_cortex_a53 (8) on CPUs 0-3, and armv8_cortex_a72 (9) on 4-5 */
} FakeMachine;

typedef struct FakeSysfs {
    char path[64];
} FakeSysfs;

FakeSysfs fake_sysfs_make(FakeMachine machine);
void fake_sysfs_write(const FakeSysfs *sysfs, const char *file, const char *text);
void fake_sysfs_add_tracepoints(const FakeSysfs *sysfs, const char *mount_point);
void fake_sysfs_remove(FakeSysfs *sysfs);

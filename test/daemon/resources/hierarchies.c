/* Plain folders and files stand in for the hierarchies of a hybrid host. */
#include "daemon/resources/hierarchies.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "support/unit.h"

#define UNKNOWN UINT64_MAX

typedef struct Host {
    char top[32];
    int fd;
    TextList include, exclude;
    KeptFiles files;
    Usage machine;
    Hierarchies hierarchies;
    CgroupUsage last;
} Host;

/* Makes the file's folders too. */
static void put(Host *host, const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = strndup(path, (size_t)(slash - path));
        mkdirat(host->fd, folder, 0700);
    }
    AUTO_CLOSE int fd =
        OK(SYS(openat(host->fd, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)));
    OK(io_write_all(fd, text, strlen(text)));
}

static void host_init(Host *host, size_t descriptors)
{
    *host = (Host){"/tmp/perfsnap-cgroups-XXXXXX", .files.spare_descriptors = descriptors,
                   .hierarchies = {&host->include, &host->exclude, .files = &host->files}};
    ck_assert_ptr_nonnull(mkdtemp(host->top));
    host->fd = OK(SYS(open(host->top, O_DIRECTORY | O_CLOEXEC)));
    put(host, "v2/cgroup.controllers", "hugetlb\n");
    put(host, "cpu/tasks", "");
    put(host, "memory/tasks", "");

    CLEANUP(buffer_deinit) Buffer mounts = {0};
    buffer_printf(&mounts,
                  "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                  "30 20 0:30 /a /elsewhere rw - cgroup2 cgroup2 rw\n"
                  "31 20 0:30 / %s/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
                  "32 20 0:31 / %s/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                  "33 20 0:32 / %s/memory rw - cgroup cgroup rw,memory\n"
                  "34 20 0:33 / /nowhere rw - cgroup cgroup rw,cpuset\n",
                  host->top, host->top, host->top);
    OK(hierarchies_find(&host->hierarchies, mounts.data));
    ck_assert_uint_eq(host->hierarchies.mounted.count, 3);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *position)
{
    return remove(path);
}

static void host_deinit(Host *host)
{
    cgroup_usage_deinit(&host->last);
    hierarchies_deinit(&host->hierarchies);
    text_list_deinit(&host->include);
    text_list_deinit(&host->exclude);
    closep(&host->fd);
    nftw(host->top, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void take_reading(Host *host)
{
    cgroup_usage_deinit(&host->last);
    host->last = (CgroupUsage){0};
    OK(hierarchies_read(&host->hierarchies, &host->machine, &host->last));
}

static uint64_t figure(const Host *host, const char *path, Resource resource)
{
    VEC_FOREACH (usage, &host->last.usage)
        if (text_equal(strings_get(&host->last.paths, usage->cgroup), path) &&
            usage_has(usage, resource))
            return usage->values[resource];
    return UNKNOWN;
}

static void check_hybrid(size_t descriptors)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, descriptors);
    put(&host, "v2/a/b/cpu.stat", "usage_usec 1000\n");
    put(&host, "cpu/a/b/cpuacct.usage", "1000000\n");
    put(&host, "cpu/a/b/cpu.stat", "nr_throttled 1\n");
    put(&host, "memory/a/b/memory.usage_in_bytes", "900\n");
    take_reading(&host);
    ck_assert_uint_eq(host.last.usage.count, 0);

    put(&host, "cpu/a/b/cpuacct.usage", "1000700\n");
    put(&host, "cpu/a/b/cpu.stat", "nr_throttled 4\n");
    put(&host, "memory/a/b/memory.usage_in_bytes", "500\n");
    take_reading(&host);
    ck_assert_uint_eq(host.last.usage.count, 1);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_CPU_NS), 700);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_THROTTLED_PERIODS), 3);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_MEMORY_START_BYTES), 900);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_MEMORY_PEAK_BYTES), 900);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_MEMORY_BYTES), 500);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_MEMORY_LIMIT_BYTES), NO_LIMIT);
    ck_assert_uint_eq(host.files.spare_descriptors,
                      descriptors - MIN(descriptors, 4 + 6)); /* files, and folders */
}

START_TEST(one_path_gathers_all_hierarchies_with_or_without_spare_descriptors)
{
    check_hybrid(0);
    check_hybrid(2);
    check_hybrid(100);
}
END_TEST

START_TEST(a_cgroup_that_is_new_or_made_anew_counts_from_nothing)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, 10);
    put(&host, "v2/again/cpu.stat", "usage_usec 50\n");
    put(&host, "v2/gone/cpu.stat", "usage_usec 50\n");
    take_reading(&host);

    /* Moved away, as a disk would use a freed inode again. */
    OK(SYS(renameat(host.fd, "v2/again", host.fd, "first")));
    OK(SYS(renameat(host.fd, "v2/gone", host.fd, "second")));
    put(&host, "v2/again/cpu.stat", "usage_usec 70\n");
    put(&host, "v2/new/cpu.stat", "usage_usec 3\n");
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/again", RESOURCE_CPU_NS), 70000);
    ck_assert_uint_eq(figure(&host, "/new", RESOURCE_CPU_NS), 3000);
    ck_assert_uint_eq(figure(&host, "/gone", RESOURCE_CPU_NS), UNKNOWN);
    ck_assert_uint_eq(host.files.spare_descriptors, 8);
}
END_TEST

START_TEST(a_cgroup_that_was_out_of_sight_is_not_taken_for_new)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, 0);
    put(&host, "v2/a/cpu.stat", "usage_usec 5000\n");
    take_reading(&host);
    OK(SYS(renameat(host.fd, "v2", host.fd, "unmounted")));
    take_reading(&host);
    OK(SYS(renameat(host.fd, "unmounted", host.fd, "v2")));
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_CPU_NS), UNKNOWN);
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_CPU_NS), 0);
}
END_TEST

START_TEST(oom_kills_on_v1_count_in_the_cgroups_above)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, 0);
    put(&host, "memory/a/memory.oom_control", "oom_kill 0\n");
    put(&host, "memory/a/b/memory.oom_control", "oom_kill 5\n");
    take_reading(&host);
    put(&host, "memory/a/memory.oom_control", "oom_kill 1\n");
    put(&host, "memory/a/b/memory.oom_control", "oom_kill 7\n");
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_OOM_KILLS), 2);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_OOM_KILLS), 3);
}
END_TEST

START_TEST(a_file_is_read_only_once_it_can_have_something_new)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, 0);
    put(&host, "memory/a/memory.oom_control", "oom_kill 5\n");
    put(&host, "cpu/a/cpu.stat", "nr_periods 0\n");
    take_reading(&host);
    put(&host, "memory/a/memory.oom_control", "oom_kill 6\n");
    put(&host, "cpu/a/cpu.cfs_quota_us", "50000\n");
    put(&host, "cpu/a/cpu.cfs_period_us", "100000\n");
    usage_set(&host.machine, RESOURCE_OOM_KILLS, 0);
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_OOM_KILLS), 0);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_CPU_LIMIT_MICROCORES), NO_LIMIT);

    put(&host, "cpu/a/cpu.stat", "nr_periods 1\n");
    usage_set(&host.machine, RESOURCE_OOM_KILLS, 1);
    take_reading(&host);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_OOM_KILLS), 1);
    ck_assert_uint_eq(figure(&host, "/a", RESOURCE_CPU_LIMIT_MICROCORES), 500000);
}
END_TEST

START_TEST(filters_choose_cgroups)
{
    CLEANUP(host_deinit) Host host;
    host_init(&host, 0);
    OK(text_list_add(&host.include, "cgroup:/a/b"));
    OK(text_list_add(&host.exclude, "cgroup:secret.service"));
    OK(text_list_add(&host.exclude, "program:*"));
    take_reading(&host);
    put(&host, "v2/a/cpu.stat", "usage_usec 1\n");
    put(&host, "v2/a/b/cpu.stat", "usage_usec 1\n");
    put(&host, "v2/a/b/secret.service/below/cpu.stat", "usage_usec 1\n");
    take_reading(&host);
    ck_assert_uint_eq(host.last.usage.count, 1);
    ck_assert_uint_eq(figure(&host, "/a/b", RESOURCE_CPU_NS), 1000);
}
END_TEST

START_TEST(a_path_that_is_too_long_or_too_deep_is_left_out)
{
    for (int width = 1; width <= 200; width += 199) {
        CLEANUP(host_deinit) Host host;
        host_init(&host, 0);
        take_reading(&host);
        size_t levels = width == 1 ? HIERARCHY_DEPTH_MAX : HIERARCHY_PATH_MAX_BYTES / (width + 1);
        CLEANUP(buffer_deinit) Buffer folder = {0};
        for (size_t level = 1; level <= levels + 1; level++) {
            buffer_printf(&folder, "/%0*d", width, 0);
            if (level < levels)
                continue;
            CLEANUP(buffer_deinit) Buffer file = {0};
            buffer_printf(&file, "v2%s/cpu.stat", folder.data);
            put(&host, file.data, "usage_usec 1\n");
            take_reading(&host);
            ck_assert(host.last.is_cut == (level > levels));
            ck_assert_uint_eq(figure(&host, folder.data, RESOURCE_CPU_NS),
                              level > levels ? UNKNOWN : 1000);
        }
    }
}
END_TEST

UNIT_TESTS(a_path_that_is_too_long_or_too_deep_is_left_out,
           one_path_gathers_all_hierarchies_with_or_without_spare_descriptors,
           a_cgroup_that_is_new_or_made_anew_counts_from_nothing,
           a_cgroup_that_was_out_of_sight_is_not_taken_for_new,
           oom_kills_on_v1_count_in_the_cgroups_above,
           a_file_is_read_only_once_it_can_have_something_new, filters_choose_cgroups)

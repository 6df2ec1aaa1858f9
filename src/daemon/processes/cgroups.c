#include "daemon/processes/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/text.h"

#define FIRST_CGROUP_NAMESPACE_INODE 0xEFFFFFFBU /* PROC_CGROUP_INIT_INO */
#define MOUNTINFO_MAX_BYTES (64 * MIB)
enum { DEPTH_MAX = 64 }; /* each level of the walk holds a descriptor */

void cgroups_deinit(Cgroups *cgroups)
{
    MAP_FOREACH (char, path, &cgroups->paths)
        free(path);
    map_deinit(&cgroups->paths);
}

int cgroups_add(Cgroups *cgroups, uint64_t id, const char *path)
{
    char *former = map_get(&cgroups->paths, id);
    if (!former && cgroups->paths.entries.count >= CGROUPS_MAX)
        return -ENOSPC;
    char *copy = strdup(path);
    if (!copy || map_put(&cgroups->paths, id, copy) < 0) {
        free(copy);
        return -ENOMEM;
    }
    free(former);
    return 0;
}

static int walk(Cgroups *cgroups, int parent_fd, const char *name, Buffer *path, int depth)
{
    AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0; /* it has just gone */
    TRY(buffer_status(path));
    TRY(cgroups_add(cgroups, status.st_ino, path->size > 0 ? path->data : "/"));
    if (status.st_nlink == 2 || depth == DEPTH_MAX)
        return 0;

    CLEANUP(closedirp) DIR *folder = fdopendir(fd);
    if (!folder)
        return negative_errno();
    take_fd(&fd);
    size_t path_size = path->size;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, ".."))
            continue;
        buffer_printf(path, "/%s", entry->d_name);
        TRY(walk(cgroups, dirfd(folder), entry->d_name, path, depth + 1));
        buffer_truncate(path, path_size);
    }
    return 0;
}

/* Samples carry the id of the perf_event controller's cgroup, which may be mounted as cgroup v1. */
static int controller_is_unified(void)
{
    CLEANUP(buffer_deinit) Buffer own = {0};
    TRY(io_read_file(AT_FDCWD, "/proc/self/cgroup", MIB, &own));
    return !strstr(buffer_text(&own), ":perf_event") && !strstr(buffer_text(&own), ",perf_event");
}

static bool is_in_first_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/cgroup", &status) < 0 ||
           status.st_ino == FIRST_CGROUP_NAMESPACE_INODE;
}

int cgroups_read(Cgroups *cgroups)
{
    cgroups->ids_are_valid = TRY(controller_is_unified());
    cgroups->record_paths_are_valid = cgroups->ids_are_valid && is_in_first_namespace();
    if (!cgroups->ids_are_valid)
        return 0;

    CLEANUP(buffer_deinit) Buffer mounts = {0};
    TRY(io_read_file(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX_BYTES, &mounts));
    char *rest = mounts.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char root[PATH_MAX];
        char mount_point[PATH_MAX];
        if (!strstr(line, " - cgroup2 ") ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, mount_point) != 2 ||
            text_after(root, "/.."))
            continue;
        CLEANUP(buffer_deinit) Buffer path = {0};
        buffer_append_text(&path, text_equal(root, "/") ? "" : root);
        TRY(walk(cgroups, AT_FDCWD, mount_point, &path, 0));
        if (text_equal(root, "/"))
            break;
    }
    cgroups->ids_are_valid = cgroups->paths.entries.count > 0;
    return 0;
}

#include "daemon/processes/cgroups.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/cgroup-mount.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/proc.h"
#include "common/base/text.h"

#define MOUNTINFO_MAX_BYTES (64 * MIB)
#define GONE_GRACE_NS (15 * NS_PER_S) /* longer than any sample waits */
enum { DEPTH_MAX = 64 };              /* each level of the walk holds a descriptor */

typedef struct Cgroup {
    uint64_t id;
    uint64_t missed_ns; /* the first walk that did not find it, or 0 */
    char path[];
} Cgroup;

void cgroups_deinit(Cgroups *cgroups)
{
    MAP_FOREACH (Cgroup, cgroup, &cgroups->paths)
        free(cgroup);
    map_deinit(&cgroups->paths);
}

int cgroups_add(Cgroups *cgroups, uint64_t id, const char *path)
{
    Cgroup *former = map_get(&cgroups->paths, id);
    if (!former && cgroups->paths.entries.count >= CGROUPS_MAX)
        return -ENOSPC;
    size_t path_bytes = strlen(path) + 1;
    Cgroup *added = calloc(1, sizeof(*added) + path_bytes);
    if (!added || map_put(&cgroups->paths, id, added) < 0) {
        free(added);
        return -ENOMEM;
    }
    added->id = id;
    memcpy(added->path, path, path_bytes);
    free(former);
    return 0;
}

const char *cgroups_path(const Cgroups *cgroups, uint64_t id)
{
    const Cgroup *cgroup = map_get(&cgroups->paths, id);
    return cgroup ? cgroup->path : NULL;
}

void cgroups_update(Cgroups *cgroups, Cgroups *walked)
{
    MAP_FOREACH (Cgroup, cgroup, &cgroups->paths) {
        if (cgroup->missed_ns == 0)
            cgroup->missed_ns = walked->walked_ns;
        bool stays = !map_get(&walked->paths, cgroup->id) &&
                     walked->walked_ns < cgroup->missed_ns + GONE_GRACE_NS &&
                     walked->paths.entries.count < CGROUPS_MAX;
        if (!stays || map_put(&walked->paths, cgroup->id, cgroup) < 0)
            free(cgroup);
    }
    map_deinit(&cgroups->paths);
    *cgroups = TAKE(*walked);
}

/* /proc/PID/cgroup */

/* A task's path in each hierarchy that matters here, or NULL where the machine has none. */
typedef struct Hierarchies {
    const char *v2, *systemd, *cpu, *perf_event;
} Hierarchies;

/* Each line is `NUMBER:CONTROLLER,...:PATH`, and that of v2 has no controller. */
static Hierarchies parse_hierarchies(char *text)
{
    Hierarchies found = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&controllers, ","));) {
            if (text_equal(name, ""))
                found.v2 = line;
            else if (text_equal(name, "name=systemd"))
                found.systemd = line;
            else if (text_equal(name, "cpu"))
                found.cpu = line;
            else if (text_equal(name, "perf_event"))
                found.perf_event = line;
        }
    }
    return found;
}

CgroupReading *cgroup_reading_parse(char *text)
{
    Hierarchies paths = parse_hierarchies(text);
    const char *v2 = paths.v2 ? paths.v2 : "/";
    const char *v1 = paths.cpu ? paths.cpu : "/";
    if (paths.systemd && !text_equal(paths.systemd, "/"))
        v1 = paths.systemd;

    size_t v2_bytes = strlen(v2) + 1;
    size_t v1_bytes = strlen(v1) + 1;
    CgroupReading *reading = calloc(1, sizeof(*reading) + v2_bytes + v1_bytes);
    if (!reading)
        return NULL;
    reading->references = 1;
    memcpy(reading->v2, v2, v2_bytes);
    reading->v1 = memcpy(reading->v2 + v2_bytes, v1, v1_bytes);
    return reading;
}

int cgroup_reading_take_unchecked(CgroupReading **out, pid_t pid, pid_t tid)
{
    /* For a new process, the kernel has to make an inode for each step of the path. */
    char path[64];
    if (tid == pid)
        snprintf(path, sizeof(path), "/proc/%d/cgroup", pid);
    else
        snprintf(path, sizeof(path), "/proc/%d/task/%d/cgroup", pid, tid);
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, path, MIB, &text));
    *out = TRY_ALLOC(cgroup_reading_parse(text.data));
    return 0;
}

bool cgroup_thread_is_exiting(pid_t pid, pid_t tid)
{
    ProcStat stat;
    return proc_read_stat(pid, tid, &stat) < 0 || stat.is_exiting;
}

bool cgroup_reading_is_in_v1_root(const CgroupReading *reading)
{
    return text_equal(reading->v1, "/");
}

int cgroup_reading_take(CgroupReading **out, pid_t pid, pid_t tid)
{
    AUTO_FREE CgroupReading *reading = NULL;
    TRY(cgroup_reading_take_unchecked(&reading, pid, tid));
    if (cgroup_reading_is_in_v1_root(reading) && cgroup_thread_is_exiting(pid, tid))
        return -ESRCH;
    *out = TAKE(reading);
    return 0;
}

const char *cgroup_reading_path(const CgroupReading *reading)
{
    return text_equal(reading->v2, "/") ? reading->v1 : reading->v2;
}

bool cgroup_path_is_outside(const char *path)
{
    return text_equal(path, "/..") || text_after(path, "/../");
}

void cgroup_reading_set(CgroupReading **holder, CgroupReading *reading)
{
    if (reading)
        reading->references++;
    if (*holder && --(*holder)->references == 0)
        free(*holder);
    *holder = reading;
}

/* The walk of the cgroup2 mount */

static int walk(Cgroups *cgroups, int parent_fd, const char *name, Buffer *path, int depth)
{
    AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == EMFILE || errno == ENFILE ? -errno : 0; /* or it has just gone */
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

static int walk_mount(Cgroups *cgroups, const char *mount_point, const char *root)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_append_text(&path, text_equal(root, "/") ? "" : root);
    return walk(cgroups, AT_FDCWD, mount_point, &path, 0);
}

/* A mount of the whole hierarchy has the true paths, which replace those of our namespace. */
static int walk_mounts(Cgroups *cgroups)
{
    CLEANUP(buffer_deinit) Buffer mounts = {0};
    TRY(io_read_file(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX_BYTES, &mounts));
    bool walked_namespace = false;
    char *rest = mounts.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        char root[PATH_MAX];
        char mount_point[PATH_MAX];
        if (!strstr(line, " - cgroup2 ") ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, mount_point) != 2)
            continue;
        if (cgroup_mount_is_whole_v2(mount_point))
            return walk_mount(cgroups, mount_point, "/");
        if (walked_namespace || text_after(root, "/.."))
            continue;
        TRY(walk_mount(cgroups, mount_point, root));
        walked_namespace = text_equal(root, "/");
    }
    return 0;
}

static bool is_in_first_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/cgroup", &status) < 0 ||
           status.st_ino == FIRST_CGROUP_NAMESPACE_INODE;
}

int cgroups_read(Cgroups *cgroups)
{
    cgroups->walked_ns = monotonic_ns();
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, "/proc/self/cgroup", MIB, &text));
    Hierarchies own = parse_hierarchies(text.data);
    cgroups->has_v1 = own.systemd || own.cpu;
    /* Samples carry ids from the hierarchy that has perf_event, and only those of v2 are used. */
    if (own.perf_event)
        return 0;
    cgroups->ids_are_valid = true;
    cgroups->record_paths_are_valid = is_in_first_namespace();

    TRY(walk_mounts(cgroups));
    cgroups->ids_are_valid = cgroups->paths.entries.count > 0;
    /* Paths that start at the machine's root are those of the records, in any namespace. */
    const char *top = cgroups_path(cgroups, CGROUP_ROOT_INODE);
    cgroups->record_paths_are_valid |= top && text_equal(top, "/");
    return 0;
}

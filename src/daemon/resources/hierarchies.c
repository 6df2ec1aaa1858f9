#include "daemon/resources/hierarchies.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/cgroup-mount.h"
#include "common/base/io.h"
#include "daemon/processes/filter.h"

typedef struct Cgroup {
    uint64_t inode;
    bool was_seen; /* by the walk under way */
    Baseline baseline;
    Usage totals;
    int folder_fd;             /* or -1 */
    int fds[CGROUP_FILES_MAX]; /* beside the hierarchy's files; or -1 */
} Cgroup;

typedef struct Folder {
    int parent_fd;
    const char *name;
    uint64_t inode; /* as its parent lists it; 0 for the mount point */
    int depth;
} Folder;

typedef struct Walk {
    Hierarchies *all;
    Hierarchy *hierarchy;
    const Usage *machine;
    CgroupUsage *out;
    Buffer path;
    bool has_missed_some;
} Walk;

void cgroup_usage_deinit(CgroupUsage *usage)
{
    strings_deinit(&usage->paths);
    VEC_DEINIT(&usage->usage);
}

static void forget_cgroup(Hierarchies *hierarchies, Hierarchy *hierarchy, Cgroup *cgroup)
{
    for (size_t i = 0; i < CGROUP_FILES_MAX; i++)
        kept_files_close(hierarchies->files, &cgroup->fds[i]);
    kept_files_close(hierarchies->files, &cgroup->folder_fd);
    free(map_remove(&hierarchy->cgroups, cgroup->inode));
}

static void hierarchy_deinit(Hierarchy *hierarchy)
{
    map_deinit(&hierarchy->cgroups);
    VEC_DEINIT(&hierarchy->files);
    free(hierarchy->mount_point);
    free(hierarchy->root);
}

void hierarchies_deinit(Hierarchies *hierarchies)
{
    VEC_FOREACH (hierarchy, &hierarchies->mounted) {
        MAP_FOREACH (Cgroup, cgroup, &hierarchy->cgroups)
            forget_cgroup(hierarchies, hierarchy, cgroup);
        hierarchy_deinit(hierarchy);
    }
    VEC_DEINIT(&hierarchies->mounted);
    map_deinit(&hierarchies->disks);
}

/* The mounts */

static bool lists(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", ");
        if (length == strlen(word) && text_after(list, word))
            return true;
    }
    return false;
}

static int choose_files(Hierarchy *hierarchy, const char *mount_options)
{
    char path[PATH_MAX];
    char controllers[256] = "";
    snprintf(path, sizeof(path), "%s/cgroup.controllers", hierarchy->mount_point);
    if (hierarchy->is_v2)
        io_read_line(AT_FDCWD, path, controllers, sizeof(controllers));

    const AccountingFile *file = hierarchy->is_v2 ? cgroup_v2_files : cgroup_v1_files;
    for (; file->name; file++)
        if (!file->controller ||
            lists(hierarchy->is_v2 ? controllers : mount_options, file->controller))
            TRY(VEC_PUSH(&hierarchy->files, file));
    return 0;
}

/* Of several mounts of one hierarchy, the one that shows the most is kept. */
static int keep_mount(Hierarchies *hierarchies, Hierarchy *found)
{
    VEC_FOREACH (known, &hierarchies->mounted) {
        if (!text_equal(known->device, found->device))
            continue;
        if (found->is_whole || strlen(found->root) < strlen(known->root)) {
            hierarchy_deinit(known);
            *known = TAKE(*found);
        }
        return 0;
    }
    return VEC_PUSH(&hierarchies->mounted, TAKE(*found));
}

/* `ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS` */
static int add_mount(Hierarchies *hierarchies, const char *line)
{
    CLEANUP(hierarchy_deinit) Hierarchy found = {.is_v2 = strstr(line, " - cgroup2 ")};
    if ((!found.is_v2 && !strstr(line, " - cgroup ")) ||
        sscanf(line, "%*s %*s %23s %ms %ms", found.device, &found.root, &found.mount_point) != 3)
        return 0;
    found.is_whole = found.is_v2 && cgroup_mount_is_whole_v2(found.mount_point);
    if (!found.is_whole && text_after(found.root, "/.."))
        return 0;
    if (found.is_whole || text_equal(found.root, "/"))
        found.root[0] = '\0';
    TRY(choose_files(&found, strrchr(line, ' ') + 1));
    return found.files.count > 0 ? keep_mount(hierarchies, &found) : 0;
}

int hierarchies_find(Hierarchies *hierarchies, char *mountinfo)
{
    for (const char *line; (line = strsep(&mountinfo, "\n"));)
        TRY(add_mount(hierarchies, line));
    return 0;
}

/* One cgroup */

static Usage read_cgroup(Walk *walk, Cgroup *cgroup, const Folder *folder)
{
    KeptFiles *files = walk->all->files;
    Totals now = {.disks = &walk->all->disks};
    Baseline baseline = BASELINE_WHOLE;
    for (size_t i = 0; i < walk->hierarchy->files.count; i++) {
        const AccountingFile *file = walk->hierarchy->files.items[i];
        if (accounting_skip(file, &cgroup->totals, walk->machine, &now))
            continue;
        int r =
            kept_files_read(files, &cgroup->fds[i], folder->parent_fd, folder->name, file->name);
        if (r == 0)
            file->parse(files->text, &now);
        else if (r != -ENOENT)
            baseline = BASELINE_PARTIAL;
    }

    bool is_first = cgroup->baseline == BASELINE_PARTIAL && cgroup->totals.known == 0;
    Usage usage = accounting_between(&cgroup->totals, cgroup->baseline, &now.usage);
    cgroup->totals = now.usage;
    cgroup->baseline = baseline;
    return is_first ? (Usage){0} : usage;
}

/*
 * Only CPU time is in two hierarchies at once, and one of them may have the path and no task. So
 * the larger figure is kept. That serves for limits too, as NO_LIMIT is 0.
 */
static int add_usage(CgroupUsage *out, const char *path, const Usage *usage)
{
    TRY(VEC_RESERVE(&out->usage, 1));
    StringId id = TRY(strings_add(&out->paths, path));
    if (id > out->usage.count) {
        Usage *added = &out->usage.items[out->usage.count++];
        *added = (Usage){.scope = USAGE_OF_CGROUP, .cgroup = id};
        usage_set(added, RESOURCE_CPU_LIMIT_MICROCORES, NO_LIMIT);
        usage_set(added, RESOURCE_MEMORY_LIMIT_BYTES, NO_LIMIT);
    }
    Usage *merged = &out->usage.items[id - 1];
    for (Resource i = 0; i < RESOURCES; i++)
        if (usage_has(usage, i))
            usage_set(merged, i, MAX(merged->values[i], usage->values[i]));
    return 0;
}

/* The walk */

static const char *path_of(const Walk *walk)
{
    return walk->path.size > 0 ? walk->path.data : "/";
}

static Cgroup *find_or_add(Walk *walk, uint64_t inode)
{
    Hierarchy *hierarchy = walk->hierarchy;
    Cgroup *known = map_get(&hierarchy->cgroups, inode);
    if (known)
        return known;
    if (hierarchy->cgroups.entries.count == HIERARCHY_CGROUPS_MAX) {
        walk->out->is_cut = true;
        return NULL;
    }
    AUTO_FREE Cgroup *added = malloc(sizeof(*added));
    if (!added || map_put(&hierarchy->cgroups, inode, added) < 0)
        return NULL;
    *added = (Cgroup){inode, .folder_fd = -1,
                      .baseline = hierarchy->has_seen_all ? BASELINE_NEW : BASELINE_PARTIAL};
    for (size_t i = 0; i < CGROUP_FILES_MAX; i++)
        added->fds[i] = -1;
    return TAKE(added);
}

static int stat_folder(Walk *walk, const Folder *folder, struct stat *out)
{
    Cgroup *known = map_get(&walk->hierarchy->cgroups, folder->inode);
    return known ? kept_files_stat(walk->all->files, &known->folder_fd, folder->parent_fd,
                                   folder->name, out)
                 : SYS(fstatat(folder->parent_fd, folder->name, out, 0));
}

static int visit(Walk *walk, const Folder *folder, uint64_t *oom_kills);

static int visit_children(Walk *walk, const Folder *folder, uint64_t *oom_kills)
{
    AUTO_CLOSE int fd = openat(folder->parent_fd, folder->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closedirp) DIR *children = fd >= 0 ? fdopendir(fd) : NULL;
    if (!children) {
        walk->has_missed_some |= errno != ENOENT;
        return 0;
    }
    take_fd(&fd);
    size_t path_size = walk->path.size;
    for (const struct dirent *entry; (entry = readdir(children));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, ".."))
            continue;
        if (folder->depth == HIERARCHY_DEPTH_MAX ||
            path_size + 1 + strlen(entry->d_name) > HIERARCHY_PATH_MAX_BYTES) {
            walk->out->is_cut = true;
            continue;
        }
        buffer_append_byte(&walk->path, '/');
        buffer_append_text(&walk->path, entry->d_name);
        TRY(buffer_status(&walk->path));
        Folder child = {dirfd(children), entry->d_name, entry->d_ino, folder->depth + 1};
        TRY(visit(walk, &child, oom_kills));
        buffer_truncate(&walk->path, path_size);
    }
    return 0;
}

/* Adds to `oom_kills`, as v1 does not count those of a cgroup in the cgroups above it. */
static int visit(Walk *walk, const Folder *folder, uint64_t *oom_kills)
{
    struct stat status;
    int r = stat_folder(walk, folder, &status);
    Cgroup *cgroup = r == 0 ? find_or_add(walk, status.st_ino) : NULL;
    if (!cgroup) {
        walk->has_missed_some |= r != -ENOENT;
        return 0;
    }
    cgroup->was_seen = true;

    /* What Include= leaves out may still hold what it takes in, but not so with Exclude=. */
    uint64_t kills_below = 0;
    if (status.st_nlink != 2 &&
        !filter_excludes_cgroup(&(TextList){0}, walk->all->exclude, path_of(walk)))
        TRY(visit_children(walk, folder, &kills_below));

    const char *path = path_of(walk);
    if (status.st_ino == CGROUP_ROOT_INODE ||
        filter_excludes_cgroup(walk->all->include, walk->all->exclude, path)) {
        cgroup->totals = (Usage){0};
        cgroup->baseline = BASELINE_PARTIAL;
        return 0;
    }
    Usage usage = read_cgroup(walk, cgroup, folder);
    if (!walk->hierarchy->is_v2 && usage_has(&usage, RESOURCE_OOM_KILLS)) {
        usage.values[RESOURCE_OOM_KILLS] += kills_below;
        *oom_kills += usage.values[RESOURCE_OOM_KILLS];
    }
    return usage.known != 0 ? add_usage(walk->out, path, &usage) : 0;
}

static int read_hierarchy(Walk *walk)
{
    Hierarchy *hierarchy = walk->hierarchy;
    uint64_t oom_kills = 0;
    buffer_append_text(&walk->path, hierarchy->root);
    Folder top = {AT_FDCWD, .name = hierarchy->mount_point};
    int r = buffer_status(&walk->path) ?: visit(walk, &top, &oom_kills);
    buffer_deinit(&walk->path);

    MAP_FOREACH (Cgroup, cgroup, &hierarchy->cgroups)
        if (!TAKE(cgroup->was_seen))
            forget_cgroup(walk->all, hierarchy, cgroup);
    hierarchy->has_seen_all =
        r == 0 && !walk->has_missed_some && hierarchy->cgroups.entries.count > 0;
    return r;
}

int hierarchies_read(Hierarchies *hierarchies, const Usage *machine, CgroupUsage *out)
{
    VEC_FOREACH (hierarchy, &hierarchies->mounted)
        TRY(read_hierarchy(&(Walk){hierarchies, hierarchy, machine, .out = out}));
    return 0;
}

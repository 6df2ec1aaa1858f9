#include "common/base/cgroup-pattern.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/text.h"

#define MOUNT "/sys/fs/cgroup"

/* The rest of a path that is `folder` or lies in it, or NULL. */
static const char *path_after(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest && (*rest == '\0' || *rest == '/') ? rest : NULL;
}

const char *cgroup_pattern_skip_mount(const char *pattern)
{
    static const char *const hierarchies[] = {
        "/unified", "/systemd", "/cpu",     "/cpuacct", "/cpu,cpuacct", "/cpuacct,cpu", "/cpuset",
        "/blkio",   "/devices", "/freezer", "/memory",  "/perf_event",  "/pids",
    };
    const char *rest = path_after(pattern, MOUNT);
    for (size_t i = 0; rest && i < ARRAY_LEN(hierarchies); i++)
        if (path_after(rest, hierarchies[i]))
            return rest + strlen(hierarchies[i]);
    return rest ?: pattern;
}

bool cgroup_pattern_is_root(const char *pattern)
{
    const char *rest = cgroup_pattern_skip_mount(pattern);
    return rest[strspn(rest, "/")] == '\0';
}

/* systemd's names hold backslashes and people copy them as they stand, so a name matches itself. */
static bool matches(const char *pattern, const char *text, int flags)
{
    return path_after(text, pattern) || fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0;
}

static bool matches_path(const char *pattern, const char *path)
{
    size_t size = strlen(pattern);
    while (size > 0 && pattern[size - 1] == '/')
        size--;
    char absolute[PATH_MAX];
    snprintf(absolute, sizeof(absolute), "/%.*s", (int)size, pattern);
    return matches(absolute + 1, path, FNM_LEADING_DIR) || matches(absolute, path, FNM_LEADING_DIR);
}

/* On cgroup v2, what looks like the folder of a hierarchy is a cgroup, so both are tried. */
bool cgroup_pattern_matches(const char *pattern, const char *path)
{
    const char *in_mount = path_after(pattern, MOUNT);
    return matches_path(cgroup_pattern_skip_mount(pattern), path) ||
           (in_mount && matches_path(in_mount, path));
}

bool cgroup_pattern_matches_unit(const char *pattern, const char *path)
{
    for (const char *step = path; *step;) {
        step += *step == '/';
        char unit[NAME_MAX + 1];
        size_t size = strcspn(step, "/");
        snprintf(unit, sizeof(unit), "%.*s", (int)size, step);
        if (matches(pattern, unit, 0))
            return true;
        if (text_ends_with(unit, ".service")) {
            *strrchr(unit, '.') = '\0';
            if (matches(pattern, unit, 0))
                return true;
        }
        step += size;
    }
    return false;
}

bool cgroup_is_within(const char *cgroup, const char *outer)
{
    return !*outer || path_after(cgroup, outer) || (text_equal(outer, "/") && *cgroup == '/');
}

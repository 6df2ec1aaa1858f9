#include "daemon/processes/filter.h"

#include <fnmatch.h>

#include "common/base/cgroup-pattern.h"

static bool matches_text(const char *pattern, const char *text)
{
    return text && fnmatch(pattern, text, FNM_NOESCAPE) == 0;
}

/* A bare name may be that of a unit. One that starts with `*` reaches any depth as it is. */
static bool matches_cgroup(const char *pattern, SampleCgroup cgroup, bool if_uncertain)
{
    if (cgroup_pattern_is_root(pattern))
        return true;
    if (!cgroup.is_certain)
        return if_uncertain;
    return cgroup.path &&
           (cgroup_pattern_matches(pattern, cgroup.path) ||
            (pattern[0] != '*' && cgroup_pattern_matches_unit(pattern, cgroup.path)));
}

static bool matches_program(const char *name, const ProcessImage *image)
{
    const char *slash = image->exe ? strrchr(image->exe, '/') : NULL;
    return matches_text(name, image->name) || matches_text(name, image->exe) ||
           matches_text(name, slash ? slash + 1 : NULL);
}

static bool matches_any(const TextList *patterns, const ProcessImage *image, SampleCgroup cgroup,
                        bool if_uncertain)
{
    VEC_FOREACH (pattern, patterns) {
        const char *path = text_after(*pattern, "cgroup:");
        const char *name = text_after(*pattern, "program:");
        if ((path && matches_cgroup(path, cgroup, if_uncertain)) ||
            (name && matches_program(name, image)))
            return true;
    }
    return false;
}

bool filter_excludes(const TextList *include, const TextList *exclude, const ProcessImage *image,
                     SampleCgroup cgroup)
{
    return (include->count > 0 && !matches_any(include, image, cgroup, false)) ||
           matches_any(exclude, image, cgroup, true);
}

bool filter_names_a_cgroup(const TextList *patterns)
{
    VEC_FOREACH (pattern, patterns)
        if (text_after(*pattern, "cgroup:"))
            return true;
    return false;
}

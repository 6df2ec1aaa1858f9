#include "daemon/processes/filter.h"

#include <fnmatch.h>

#include "common/base/cgroup-pattern.h"
#include "common/profile/cgroup-name.h"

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
           (cgroup_name_matches(pattern, cgroup.path) ||
            (pattern[0] != '*' && cgroup_pattern_matches_unit(pattern, cgroup.path)));
}

static bool matches_program(const char *pattern, const char *name, const char *exe)
{
    const char *slash = exe ? strrchr(exe, '/') : NULL;
    return matches_text(pattern, name) || matches_text(pattern, exe) ||
           matches_text(pattern, slash ? slash + 1 : NULL);
}

bool filter_matches_program(const TextList *patterns, const char *name, const char *exe)
{
    VEC_FOREACH (pattern, patterns) {
        const char *program = text_after(*pattern, "program:");
        if (program && matches_program(program, name, exe))
            return true;
    }
    return false;
}

static bool matches_any(const TextList *patterns, const char *name, const char *exe,
                        SampleCgroup cgroup, bool if_uncertain)
{
    VEC_FOREACH (pattern, patterns) {
        const char *path = text_after(*pattern, "cgroup:");
        if (path && matches_cgroup(path, cgroup, if_uncertain))
            return true;
    }
    return filter_matches_program(patterns, name, exe);
}

static bool excludes(const TextList *include, const TextList *exclude, const char *name,
                     const char *exe, SampleCgroup cgroup)
{
    return (include->count > 0 && !matches_any(include, name, exe, cgroup, false)) ||
           matches_any(exclude, name, exe, cgroup, true);
}

bool filter_excludes(const TextList *include, const TextList *exclude, const ProcessImage *image,
                     SampleCgroup cgroup)
{
    return excludes(include, exclude, image->name, image->exe, cgroup);
}

bool filter_excludes_parent(const TextList *include, const TextList *exclude, const Program *parent)
{
    SampleCgroup cgroup = {.path = ""};
    if (parent->cgroup) {
        cgroup.path = cgroup_reading_path(parent->cgroup);
        cgroup.is_certain = !cgroup_path_is_outside(cgroup.path);
    }
    return excludes(include, exclude, parent->name, parent->exe, cgroup);
}

bool filter_excludes_cgroup(const TextList *include, const TextList *exclude, const char *path)
{
    return excludes(include, exclude, NULL, NULL, (SampleCgroup){path, .is_certain = true});
}

static bool has_cgroup_pattern(const TextList *patterns)
{
    VEC_FOREACH (pattern, patterns)
        if (text_after(*pattern, "cgroup:"))
            return true;
    return false;
}

bool filter_names_a_cgroup(const TextList *include, const TextList *exclude)
{
    return has_cgroup_pattern(include) || has_cgroup_pattern(exclude);
}

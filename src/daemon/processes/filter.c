#include "daemon/processes/filter.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

static bool matches_text(const char *pattern, const char *text, int flags)
{
    /* systemd's names hold backslashes, and people copy them as they stand. */
    return text && fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0;
}

static bool matches_cgroup(const char *pattern, SampleCgroup cgroup, bool if_uncertain)
{
    int length = (int)strlen(pattern);
    while (length > 0 && pattern[length - 1] == '/')
        length--;
    if (length == 0)
        return true;
    char trimmed[PATH_MAX];
    snprintf(trimmed, sizeof(trimmed), "%.*s", length, pattern);
    return cgroup.is_certain ? matches_text(trimmed, cgroup.path, FNM_LEADING_DIR) : if_uncertain;
}

static bool matches_program(const char *name, const ProcessImage *image)
{
    const char *slash = image->exe ? strrchr(image->exe, '/') : NULL;
    return matches_text(name, image->name, 0) || matches_text(name, image->exe, 0) ||
           matches_text(name, slash ? slash + 1 : NULL, 0);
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

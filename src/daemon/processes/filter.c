#include "daemon/processes/filter.h"

#include <fnmatch.h>

static bool matches_text(const char *pattern, const char *text, int flags)
{
    /* systemd's names hold backslashes, and people copy them as they stand. */
    return text && fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0;
}

static bool matches(const char *pattern, const ProcessImage *image)
{
    const char *cgroup = text_after(pattern, "cgroup:");
    if (cgroup)
        return text_equal(cgroup, "/") || matches_text(cgroup, image->cgroup, FNM_LEADING_DIR);

    const char *name = text_after(pattern, "program:");
    const char *slash = image->exe ? strrchr(image->exe, '/') : NULL;
    return name && (matches_text(name, image->name, 0) || matches_text(name, image->exe, 0) ||
                    matches_text(name, slash ? slash + 1 : NULL, 0));
}

static bool matches_any(const TextList *patterns, const ProcessImage *image)
{
    VEC_FOREACH (pattern, patterns)
        if (matches(*pattern, image))
            return true;
    return false;
}

bool filter_excludes(const TextList *include, const TextList *exclude, const ProcessImage *image)
{
    return (include->count > 0 && !matches_any(include, image)) || matches_any(exclude, image);
}

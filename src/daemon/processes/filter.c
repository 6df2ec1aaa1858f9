#include "daemon/processes/filter.h"

#include <fnmatch.h>

static bool matches_text(const char *pattern, const char *text, int flags)
{
    /* systemd's names hold backslashes, and people copy them as they stand. */
    return text && fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0;
}

static bool matches(const char *pattern, const Program *program)
{
    const char *cgroup = text_after(pattern, "cgroup:");
    if (cgroup)
        return text_equal(cgroup, "/") || matches_text(cgroup, program->cgroup, FNM_LEADING_DIR);

    const char *name = text_after(pattern, "program:");
    const char *slash = program->exe ? strrchr(program->exe, '/') : NULL;
    return name && (matches_text(name, program->name, 0) || matches_text(name, program->exe, 0) ||
                    matches_text(name, slash ? slash + 1 : NULL, 0));
}

static bool matches_any(const TextList *patterns, const Program *program)
{
    VEC_FOREACH (pattern, patterns)
        if (matches(*pattern, program))
            return true;
    return false;
}

bool filter_excludes(const TextList *include, const TextList *exclude, const Program *program)
{
    return (include->count > 0 && !matches_any(include, program)) || matches_any(exclude, program);
}

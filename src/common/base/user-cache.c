#include "common/base/user-cache.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_ours(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Of a link, both it and its target count. Folders that are yet to be made do not. */
static bool is_ours_all_the_way(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char start[PATH_MAX];
        snprintf(start, sizeof(start), "%.*s", (int)(end - path), path);
        struct stat status;
        if (lstat(start, &status) < 0)
            return errno == ENOENT;
        if (status.st_uid != geteuid() || !is_ours(start))
            return false;
    }
    return true;
}

int user_cache_path(const char *suffix, char out[static PATH_MAX])
{
    const char *cache_home = secure_getenv("XDG_CACHE_HOME");
    bool is_set = cache_home && *cache_home;
    const char *home = is_set ? cache_home : secure_getenv("HOME");
    if (!home || home[0] != '/' || !is_ours(home))
        return -EACCES;
    char path[PATH_MAX];
    if (snprintf(path, PATH_MAX, "%s%s/perfsnap%s", home, is_set ? "" : "/.cache", suffix) >=
        PATH_MAX)
        return -ENAMETOOLONG;
    if (geteuid() == 0 && !is_ours_all_the_way(path))
        return -EACCES;
    memcpy(out, path, strlen(path) + 1);
    return 0;
}

#include "common/profile/cgroup-name.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "common/base/cgroup-pattern.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/profile/container.h"

enum { SHORT_ID_LENGTH = 12, SHORT_UID_LENGTH = 8 };

/* The last name of the path that ends at `end`. */
static const char *name_before(const char *path, const char *end)
{
    const char *slash = memrchr(path, '/', (size_t)(end - path));
    return slash ? slash + 1 : path;
}

/* The service that holds a container's cgroup, with its slash. It tells more than the ID does. */
static CgroupShortName service_around(const char *path, const Container *container)
{
    CgroupShortName service = {""};
    const char *own = name_before(path, container->below);
    const char *parent = own > path ? name_before(path, own - 1) : own;
    snprintf(service.text, sizeof(service.text), "%.*s", (int)(own - parent), parent);
    return text_ends_with(service.text, ".service/") ? service : (CgroupShortName){""};
}

CgroupShortName cgroup_short_name(const char *path)
{
    Container in = container_of_cgroup(path);
    CgroupShortName name = {""};
    int length = 0;
    if (*in.pod_uid)
        length = snprintf(name.text, sizeof(name.text), "pod:%.*s%s%.*s%s", SHORT_UID_LENGTH,
                          in.pod_uid, *in.id ? "/" : "", SHORT_ID_LENGTH, in.id, in.below);
    else if (*in.id)
        length =
            snprintf(name.text, sizeof(name.text), "%s%s:%.*s%s", service_around(path, &in).text,
                     *in.runtime ? in.runtime : "container", SHORT_ID_LENGTH, in.id, in.below);
    return (size_t)length < sizeof(name.text) ? name : (CgroupShortName){""};
}

/* Patterns */

/* kubectl writes the runtime before an ID, as in `containerd://ID`. */
static const char *skip_scheme(const char *pattern)
{
    const char *end = strstr(pattern, "://");
    return end ? end + strlen("://") : pattern;
}

static bool is_like_an_id(const char *text)
{
    return strlen(text) >= SHORT_ID_LENGTH && !text[strspn(text, "0123456789abcdef-")];
}

static bool matches_id(const char *id, const char *path)
{
    Container container = container_of_cgroup(path);
    return text_after(container.id, id) || text_after(container.pod_uid, id);
}

/* `docker:ID` or `pod:UID`, with more of it than a short name has. */
static bool matches_kind_and_id(const char *pattern, const char *path)
{
    Container in = container_of_cgroup(path);
    const char *uid = text_after(pattern, "pod:");
    if (uid)
        return is_like_an_id(uid) && text_after(in.pod_uid, uid);
    const char *colon = text_after(pattern, *in.runtime ? in.runtime : "container");
    return colon && *colon == ':' && is_like_an_id(colon + 1) && text_after(in.id, colon + 1);
}

/* As with paths, a name that holds a wildcard or a backslash also matches itself. */
static bool matches_short_name(const char *pattern, const char *path)
{
    CgroupShortName name = cgroup_short_name(path);
    if (!*name.text)
        return false;
    const char *after_service = strstr(name.text, ".service/");
    return cgroup_pattern_matches(pattern, name.text) ||
           (after_service && fnmatch(pattern, strchr(after_service, '/') + 1, FNM_NOESCAPE) == 0);
}

static bool matches_at_any_depth(bool (*matches)(const char *, const char *), const char *pattern,
                                 const char *path)
{
    char outer[PATH_MAX];
    snprintf(outer, sizeof(outer), "%s", path);
    for (char *slash; (slash = strrchr(outer, '/')); *slash = '\0')
        if (matches(pattern, outer))
            return true;
    return false;
}

/* A name that was cut to fit the terminal has an ellipsis, or without Unicode two dots. */
static bool matches_cut_name(const char *pattern, const char *path)
{
    const char *ellipsis = strstr(pattern, "…") ? "…" : "..";
    const char *cut = strstr(pattern, ellipsis);
    if (!cut || text_after(pattern, "/../") || text_equal(pattern, "/.."))
        return false;
    char whole[PATH_MAX];
    const char *tail = cut + strlen(ellipsis);
    snprintf(whole, sizeof(whole), "%.*s*%s", (int)(cut - pattern), pattern, tail);
    return cgroup_pattern_matches(whole, path) ||
           matches_at_any_depth(matches_short_name, whole, path);
}

bool cgroup_name_matches(const char *pattern, const char *path)
{
    const char *id = skip_scheme(pattern);
    return cgroup_pattern_matches(pattern, path) ||
           (is_like_an_id(id) && matches_at_any_depth(matches_id, id, path)) ||
           (strchr(pattern, ':') && (matches_at_any_depth(matches_short_name, pattern, path) ||
                                     matches_at_any_depth(matches_kind_and_id, pattern, path))) ||
           matches_cut_name(pattern, path);
}

/* The names of one answer */

typedef struct NameUse {
    CgroupShortName name;
    bool is_shared;
    char path[]; /* the first that had the name */
} NameUse;

void cgroup_names_deinit(CgroupNames *names)
{
    MAP_FOREACH (NameUse, use, &names->by_short_name)
        free(use);
    map_deinit(&names->by_short_name);
}

static uint64_t key_of(const CgroupShortName *name)
{
    return hash_bytes(name->text, strlen(name->text));
}

int cgroup_names_add(CgroupNames *names, const char *path)
{
    CgroupShortName name = cgroup_short_name(path);
    if (!*name.text)
        return 0;
    NameUse *known = map_get(&names->by_short_name, key_of(&name));
    if (known) {
        known->is_shared |= !text_equal(known->path, path);
        return 0;
    }
    size_t path_bytes = strlen(path) + 1;
    AUTO_FREE NameUse *added = TRY_ALLOC(calloc(1, sizeof(*added) + path_bytes));
    added->name = name;
    memcpy(added->path, path, path_bytes);
    TRY(map_put(&names->by_short_name, key_of(&name), added));
    (void)TAKE(added);
    return 0;
}

const char *cgroup_names_get(const CgroupNames *names, const char *path)
{
    CgroupShortName name = cgroup_short_name(path);
    const NameUse *use = map_get(&names->by_short_name, key_of(&name));
    return use && !use->is_shared && text_equal(use->path, path) ? use->name.text : path;
}

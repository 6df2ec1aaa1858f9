#include "common/profile/container.h"

#include <limits.h>
#include <stdio.h>

#include "common/base/text.h"

#define HEX_DIGITS "0123456789abcdef"

enum { STATIC_POD_UID_LENGTH = 32 };

static bool is_container_id(const char *text)
{
    return strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH && !text[CONTAINER_ID_LENGTH];
}

/* In a slice's name a dash separates parent and child, so the kubelet writes `_` there. */
static bool take_pod_uid(const char *text, size_t size, Container *container)
{
    if (size != POD_UID_LENGTH && size != STATIC_POD_UID_LENGTH)
        return false;
    Container pod = {.runtime = ""};
    for (size_t i = 0; i < size; i++) {
        bool is_dash = size == POD_UID_LENGTH && (i == 8 || i == 13 || i == 18 || i == 23);
        if (!strchr(is_dash ? "-_" : HEX_DIGITS, text[i]))
            return false;
        pod.pod_uid[i] = (char)(is_dash ? '-' : text[i]);
    }
    *container = pod;
    return true;
}

/* `podUID` with the cgroupfs driver, and the like of `kubepods-podUID.slice` with systemd's. */
static bool take_pod(const char *name, Container *container)
{
    const char *uid = text_after(name, "pod");
    if (uid)
        return take_pod_uid(uid, strlen(uid), container);
    const char *last = strrchr(name, '-');
    uid = last && strstr(name, "kubepods-") ? text_after(last, "-pod") : NULL;
    return uid && text_ends_with(uid, ".slice") &&
           take_pod_uid(uid, strlen(uid) - strlen(".slice"), container);
}

/* The runtime that writes `prefix` before an ID, or NULL. conmon's prefixes are not among them. */
static const char *runtime_of_prefix(const char *prefix)
{
    static const struct {
        const char *prefix, *runtime;
    } known[] = {
        {"docker", "docker"},      {"cri-containerd", "containerd"},
        {"nerdctl", "containerd"}, {"crio", "cri-o"},
        {"libpod", "podman"},      {"libpod-payload", "podman"},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(prefix, known[i].prefix))
            return known[i].runtime;
    return NULL;
}

/* With the cgroupfs driver, Docker and containerd name a cgroup by the ID alone. */
static const char *runtime_of_parent(const char *parent)
{
    if (text_equal(parent, "libpod_parent"))
        return NULL; /* the ID is that of a pod of Podman's */
    return text_equal(parent, "docker") ? "docker" : "";
}

/* `ID`, `PREFIX-ID`, `PREFIX-ID.scope` or `PREFIX:ID`. It cuts `name` up. */
static bool take_container(char *name, const char *parent, Container *container)
{
    if (text_ends_with(name, ".scope"))
        *strrchr(name, '.') = '\0';
    char *separator = strrchr(name, ':') ?: strrchr(name, '-');
    const char *id = separator ? separator + 1 : name;
    if (!is_container_id(id))
        return false;
    if (separator)
        *separator = '\0';
    const char *runtime = separator ? runtime_of_prefix(name) : runtime_of_parent(parent);
    if (!runtime)
        return false;
    memcpy(container->id, id, sizeof(container->id));
    container->runtime = runtime;
    return true;
}

/* If the kubelet's driver is systemd and runc's is not, `SLICE:PREFIX:ID` becomes one name. */
static bool take_name(const char *name, const char *parent, Container *container)
{
    char copy[NAME_MAX + 1];
    snprintf(copy, sizeof(copy), "%s", name);
    char *colon = strchr(copy, ':');
    if (!colon)
        return take_pod(copy, container) || take_container(copy, parent, container);
    *colon = '\0';
    bool is_in_pod = take_pod(copy, container);
    return take_container(colon + 1, parent, container) || is_in_pod;
}

Container container_of_cgroup(const char *cgroup)
{
    Container container = {.runtime = "", .below = ""};
    char name[NAME_MAX + 1], parent[NAME_MAX + 1] = "";
    for (const char *rest = cgroup; *rest;) {
        rest += *rest == '/';
        size_t size = strcspn(rest, "/");
        snprintf(name, sizeof(name), "%.*s", size < sizeof(name) ? (int)size : 0, rest);
        rest += size;
        if (take_name(name, parent, &container))
            container.below = rest;
        memcpy(parent, name, strlen(name) + 1);
    }
    return container;
}

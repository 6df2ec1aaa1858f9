/*
 * The short names under which people read the cgroups of containers and pods, and type them:
 *
 *     docker:3f2a9c1b7d4e                a container, with its ID as `docker ps` prints it
 *     web.service/podman:3f2a9c1b7d4e    one that a systemd service holds
 *     pod:72f7f152                       a pod
 *     pod:72f7f152/3f2a9c1b7d4e          a container in it
 *     docker:3f2a9c1b7d4e/init.scope     a cgroup inside any of those
 */
#pragma once

#include "common/base/map.h"

typedef struct CgroupShortName {
    char text[512];
} CgroupShortName;

/* It is empty if the cgroup lies in no container or pod, or if it would not fit. */
CgroupShortName cgroup_short_name(const char *path);

/*
 * Whether a pattern names the cgroup or one above it: by its path (see cgroup-pattern.h), by its
 * short name, by a container's ID of at least 12 digits, or by a pod's UID. The ellipsis of a name
 * that was cut to fit the terminal stands for any text.
 */
bool cgroup_name_matches(const char *pattern, const char *path);

/* The cgroups of one answer, of which no two may look the same. All zeros is an empty set. */
typedef struct CgroupNames {
    Map by_short_name;
} CgroupNames;

void cgroup_names_deinit(CgroupNames *names);

/* Returns 0 or -ENOMEM. */
int cgroup_names_add(CgroupNames *names, const char *path);

/* The short name of a cgroup that was added and shares it with no other, or else `path` itself. */
const char *cgroup_names_get(const CgroupNames *names, const char *path);

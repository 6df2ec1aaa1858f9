/* The ways in which people name a cgroup, for the daemon's filters and for queries alike. */
#pragma once

#include <stdbool.h>

/* The rest of a pattern after `/sys/fs/cgroup` and a v1 or hybrid host's folder below it. */
const char *cgroup_pattern_skip_mount(const char *pattern);

/*
 * Whether a pattern names a cgroup or one above it. `/a/b` may also be written as `a/b/`,
 * `/sys/fs/cgroup/a/b` or `/sys/fs/cgroup/unified/a/b`, and with wildcards.
 */
bool cgroup_pattern_matches(const char *pattern, const char *path);

/* Whether a pattern names the root, which holds every cgroup. */
bool cgroup_pattern_is_root(const char *pattern);

/* A unit is any step of the path, so a slice takes in its services. `.service` may be left out. */
bool cgroup_pattern_matches_unit(const char *pattern, const char *path);

/* Whether a cgroup is `outer`, a plain path, or lies below it. The machine's, "", holds all. */
bool cgroup_is_within(const char *cgroup, const char *outer);

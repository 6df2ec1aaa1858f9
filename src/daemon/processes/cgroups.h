/*
 * The two sources of a cgroup's path: a table by the ids that samples carry, which are those of
 * cgroup v2, and readings of a thread's /proc file, which has the v1 hierarchies too.
 */
#pragma once

#include <sys/types.h>

#include "common/base/map.h"

enum { CGROUPS_MAX = 65536 }; /* beyond this, a process in a new cgroup has none */

/* All zeros is an empty table. */
typedef struct Cgroups {
    Map paths;
    uint64_t walked_ns;          /* when the last walk began; 0 before the first */
    bool has_v1;                 /* the machine has the hierarchy of name=systemd or of cpu */
    bool ids_are_valid;          /* samples' ids are those of the cgroup2 hierarchy */
    bool record_paths_are_valid; /* and no cgroup namespace makes our paths differ */
} Cgroups;

void cgroups_deinit(Cgroups *cgroups);

/* Walks the cgroup2 mount, if there is one. It opens files. */
int cgroups_read(Cgroups *cgroups);

/* Takes over a later walk. A cgroup that has gone stays a while, for samples yet to be counted. */
void cgroups_update(Cgroups *cgroups, Cgroups *walked);

/* An empty path marks an id that is not visible under our mount. */
int cgroups_add(Cgroups *cgroups, uint64_t id, const char *path);

/* NULL for an id that is not known. */
const char *cgroups_path(const Cgroups *cgroups, uint64_t id);

/* Where a thread was at one instant. A hierarchy that the machine lacks reads as "/". */
typedef struct CgroupReading {
    unsigned references;
    uint64_t read_ns;
    const char *v1; /* the path of name=systemd or, if that is "/", of cpu */
    char v2[];
} CgroupReading;

/* Parses the text of /proc/PID/cgroup, and changes it. Returns NULL without memory. */
CgroupReading *cgroup_reading_parse(char *text);

/* Reads /proc, and leaves `read_ns` to the caller. A thread that is exiting is -ESRCH. */
int cgroup_reading_take(CgroupReading **out, pid_t pid, pid_t tid);

/*
 * The steps of that. Once a thread has begun to exit, the kernel shows it in the root of every v1
 * hierarchy, so such a reading has to be checked, which costs as much again.
 */
int cgroup_reading_take_unchecked(CgroupReading **out, pid_t pid, pid_t tid);
bool cgroup_reading_is_in_v1_root(const CgroupReading *reading);
bool cgroup_thread_is_exiting(pid_t pid, pid_t tid); /* or gone */

/* The v2 path or, if that is "/", the v1 path. */
const char *cgroup_reading_path(const CgroupReading *reading);

/* Outside our cgroup namespace, the start of a path is hidden from us. */
bool cgroup_path_is_outside(const char *path);

/* Makes `*holder` a reference to `reading`, and drops the one that it was. Either may be NULL. */
void cgroup_reading_set(CgroupReading **holder, CgroupReading *reading);

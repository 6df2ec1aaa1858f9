/*
 * Reads what each cgroup has used since the last reading, from all hierarchies: v2, v1 or both.
 * It opens files.
 *
 * Within a hierarchy a cgroup is known by its inode, which the kernel never uses again. So one that
 * is made anew under the same name starts from nothing. Across hierarchies it is known by its path,
 * as samples know it.
 */
#pragma once

#include "common/base/text.h"
#include "daemon/resources/accounting.h"
#include "daemon/resources/kept-files.h"

/* Cgroups beyond these are left out. */
enum {
    HIERARCHY_CGROUPS_MAX = 4096, /* in each, as the walk meets them */
    HIERARCHY_DEPTH_MAX = 64,     /* each level of the walk holds a descriptor */
    HIERARCHY_PATH_MAX_BYTES = 1024,
};

typedef struct Hierarchy {
    char *mount_point;
    char *root; /* the cgroup that is mounted there; empty for "/" */
    char device[24];
    bool is_v2;
    bool is_whole; /* it is v2, and mounted from the machine's root, whatever our namespace */
    VEC(const AccountingFile *) files;
    Map cgroups;       /* by inode */
    bool has_seen_all; /* the last walk did, so any other cgroup is new */
} Hierarchy;

/* Set the first three fields. What they point to must outlive it. */
typedef struct Hierarchies {
    const TextList *include, *exclude;
    KeptFiles *files;

    VEC(Hierarchy) mounted;
    Map disks;
} Hierarchies;

typedef struct CgroupUsage {
    Strings paths;
    VEC(Usage) usage; /* one for each path, in their order; without times */
    bool is_cut;      /* at one of the bounds above */
} CgroupUsage;

void cgroup_usage_deinit(CgroupUsage *usage);
void hierarchies_deinit(Hierarchies *hierarchies);

/* Takes those that account for something from the text of /proc/self/mountinfo, and changes it. */
int hierarchies_find(Hierarchies *hierarchies, char *mountinfo);

/*
 * Fills an empty `out`, which the first reading leaves empty. The machine's root is left out.
 * `machine` is the machine's usage over the same interval, as far as it is known.
 */
int hierarchies_read(Hierarchies *hierarchies, const Usage *machine, CgroupUsage *out);

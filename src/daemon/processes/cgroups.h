/* The paths of cgroups, by the ids that samples carry. All zeros is an empty table. */
#pragma once

#include "common/base/map.h"

enum { CGROUPS_MAX = 65536 }; /* beyond this, a process in a new cgroup has none */

typedef struct Cgroups {
    Map paths;
    bool ids_are_valid;          /* samples' ids are those of the cgroup2 hierarchy */
    bool record_paths_are_valid; /* and no cgroup namespace makes our paths differ */
} Cgroups;

void cgroups_deinit(Cgroups *cgroups);

/* Walks the cgroup2 mount, if there is one. It opens files. */
int cgroups_read(Cgroups *cgroups);

/* An empty path marks an id that is not visible under our mount. */
int cgroups_add(Cgroups *cgroups, uint64_t id, const char *path);

/* NULL for an id that is not known. */
static inline const char *cgroups_path(const Cgroups *cgroups, uint64_t id)
{
    return map_get(&cgroups->paths, id);
}

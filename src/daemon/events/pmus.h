/* The PMUs that the kernel publishes in sysfs, and which of them belong to the CPUs' cores. */
#pragma once

#include <limits.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"

#define SYSFS "/sys"

enum {
    CORE_KINDS_MAX = 4,   /* the most in one processor today; further kinds are left unsampled */
    PMU_LINE_BYTES = 4096 /* sysfs gives at most a page */
};

typedef struct CorePmu {
    char name[NAME_MAX + 1];
    uint32_t type;
    CpuSet cpus; /* kept up only where there are several kinds of core */
} CorePmu;

typedef struct Pmus {
    int sys_fd;
    size_t core_count;
    CorePmu cores[CORE_KINDS_MAX]; /* by name */
} Pmus;

/* `sys_path` is where sysfs is mounted. Deinit also after a failure. */
int pmus_init(Pmus *pmus, const char *sys_path, Error *error);
void pmus_deinit(Pmus *pmus);

/* Call when CPUs have come online: some PMUs list only those that are. */
void pmus_refresh(Pmus *pmus);

static inline bool pmus_are_hybrid(const Pmus *pmus)
{
    return pmus->core_count > 1;
}

/* These return NULL if there is none. */
const CorePmu *pmus_core_named(const Pmus *pmus, const char *name);
const CorePmu *pmus_core_of_cpu(const Pmus *pmus, int cpu);

/* Appends, sorted, the names of all PMUs, or of the files in one's `folder`. None is no failure. */
int pmus_list(const Pmus *pmus, TextList *out);
int pmus_list_folder(const Pmus *pmus, const char *pmu, const char *folder, TextList *out);

/* Reads the line in a PMU's `folder`/`file`. Names that would lead elsewhere are -ENOENT. */
int pmus_read(const Pmus *pmus, const char *pmu, const char *folder, const char *file,
              char line[PMU_LINE_BYTES]);
int pmus_read_type(const Pmus *pmus, const char *pmu, uint32_t *out);
int pmus_read_cpus(const Pmus *pmus, const char *pmu, const char *file, CpuSet *out);

/* Reads the machine's list of "possible", "present" or "online" CPUs. */
int pmus_read_machine_cpus(const Pmus *pmus, const char *list, CpuSet *out);

/* The highest possible CPU, plus one. */
int pmus_count_cpus(const Pmus *pmus, Error *error);

/* Whether a word that someone typed can stand for one entry of a folder. */
static inline bool is_entry_name(const char *word)
{
    return word[0] != '\0' && word[0] != '.' && !strchr(word, '/') && strlen(word) <= NAME_MAX;
}

#include "daemon/counters/tasks.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/proc.h"
#include "common/base/sort.h"

typedef struct Kin {
    pid_t parent, pid;
} Kin;

typedef VEC(Kin) KinList;

/* Appends the entries of a folder in /proc that are numbers. One that has gone has none. */
static int list_ids(const char *path, TaskList *out)
{
    CLEANUP(closedirp) DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || errno == ESRCH ? 0 : negative_errno();
    for (pid_t id; (id = proc_next_pid(folder));)
        TRY(VEC_PUSH(out, id));
    return 0;
}

/* 0 if the process has gone. */
static pid_t read_parent(pid_t pid)
{
    ProcStat stat;
    return proc_read_stat(pid, pid, &stat) == 0 ? stat.parent_pid : 0;
}

static int compare_parents(const void *a, const void *b)
{
    return COMPARE(((const Kin *)a)->parent, ((const Kin *)b)->parent);
}

/* Every process, by parent. Not every kernel has /proc/PID/task/TID/children. */
static int list_kin(KinList *out)
{
    AUTO_VEC TaskList pids = {0};
    TRY(list_ids("/proc", &pids));
    VEC_FOREACH (pid, &pids)
        TRY(VEC_PUSH(out, (Kin){read_parent(*pid), *pid}));
    VEC_SORT(out, compare_parents);
    return 0;
}

static int list_family(pid_t root, TaskList *out)
{
    AUTO_VEC KinList kin = {0};
    AUTO_VEC TaskList family = {0};
    TRY(list_kin(&kin));
    TRY(VEC_PUSH(&family, root));
    for (size_t i = 0; i < family.count; i++) {
        pid_t pid = family.items[i];
        size_t first_child = PARTITION_POINT(k, kin.count, kin.items[k].parent < pid);
        /* A pid that is used again during the scan could make the root its own descendant. */
        for (size_t k = first_child; k < kin.count && kin.items[k].parent == pid; k++)
            if (kin.items[k].pid != root)
                TRY(VEC_PUSH(&family, kin.items[k].pid));

        char path[32];
        snprintf(path, sizeof(path), "/proc/%d/task", pid);
        TRY(list_ids(path, out));
    }
    return 0;
}

int tasks_list(pid_t pid, bool waits_to_exec, TaskList *out, Error *error)
{
    int r = waits_to_exec ? VEC_PUSH(out, pid) : list_family(pid, out);
    if (r < 0)
        return ERROR(error, r, "cannot list the threads of process %d: %m", pid);
    return out->count > 0 ? 0 : ERROR(error, -ESRCH, "there is no process %d", pid);
}

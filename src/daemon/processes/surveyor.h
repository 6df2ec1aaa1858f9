/* Runs surveys of /proc and of the cgroups on another thread, no more often than they are worth. */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/cgroups.h"
#include "daemon/processes/survey.h"

/* Set the first four fields. */
typedef struct Surveyor {
    Processes *processes;
    Cgroups *cgroups;
    Pool *pool;
    pid_t root_pid; /* as for survey_read() */

    bool wants_processes;
    uint64_t wanted_cgroup_id; /* or 0 */

    bool running;
    bool has_result;
    Survey result;
    uint64_t rest_until_ns;
    size_t cgroups_walked;
} Surveyor;

void surveyor_deinit(Surveyor *surveyor);

/*
 * Call it after each round. It applies a finished survey once the records have caught up with it,
 * and then returns true; and it starts one that is wanted.
 */
bool surveyor_advance(Surveyor *surveyor, uint64_t horizon_ns);

/* While it is, what has ended must stay in the table, or the survey would bring it back. */
static inline bool surveyor_is_busy(const Surveyor *surveyor)
{
    return surveyor->running || surveyor->has_result;
}

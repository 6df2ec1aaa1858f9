#include "daemon/processes/surveyor.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#define REST_MIN_NS (200 * NS_PER_MS)
enum {
    REST_PER_WORK = 4, /* so endless losses keep the surveys to a fifth of the time */

    /* No record tells of a cgroup's end, so this many new ones bring a walk. */
    CGROUPS_TURNOVER = 4096,
};

typedef struct Outing {
    Job job;
    Surveyor *surveyor;
    pid_t root_pid;
    bool reads_processes;
    uint64_t cgroup_id;
    Survey survey;
    Cgroups cgroups;
    int survey_error, cgroups_error;
    uint64_t took_ns;
} Outing;

static void run_outing(Job *job)
{
    Outing *outing = CONTAINER_OF(job, Outing, job);
    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    outing->cgroups_error = cgroups_read(&outing->cgroups);
    if (outing->reads_processes)
        outing->survey_error = survey_read(&outing->survey, outing->root_pid);
    outing->took_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void finish_outing(Job *job)
{
    Outing *outing = CONTAINER_OF(job, Outing, job);
    Surveyor *surveyor = outing->surveyor;
    surveyor->running = false;
    surveyor->rest_until_ns = monotonic_ns() + MAX(REST_MIN_NS, outing->took_ns * REST_PER_WORK);

    if (outing->cgroups_error == 0 || outing->cgroups_error == -ENOSPC) {
        cgroups_deinit(surveyor->cgroups);
        *surveyor->cgroups = TAKE(outing->cgroups);
    }
    if (outing->cgroup_id != 0 && !cgroups_path(surveyor->cgroups, outing->cgroup_id))
        cgroups_add(surveyor->cgroups, outing->cgroup_id, "");
    surveyor->cgroups_walked = surveyor->cgroups->paths.entries.count;

    if (outing->survey_error < 0) {
        log_warning(outing->survey_error, "cannot read the running processes from /proc: %m");
        surveyor->wants_processes = true;
    } else if (outing->reads_processes) {
        surveyor->result = TAKE(outing->survey);
        surveyor->has_result = true;
    }
}

static void destroy_outing(Job *job)
{
    Outing *outing = CONTAINER_OF(job, Outing, job);
    survey_deinit(&outing->survey);
    cgroups_deinit(&outing->cgroups);
    free(outing);
}

static void start(Surveyor *surveyor)
{
    Outing *outing = malloc(sizeof(*outing));
    if (!outing)
        return;
    *outing = (Outing){
        .job = {.run = run_outing, .finish = finish_outing, .destroy = destroy_outing},
        .surveyor = surveyor,
        .root_pid = surveyor->root_pid,
        .reads_processes = TAKE(surveyor->wants_processes),
        .cgroup_id = TAKE(surveyor->wanted_cgroup_id),
    };
    surveyor->running = true;
    pool_submit(surveyor->pool, &outing->job);
}

void surveyor_deinit(Surveyor *surveyor)
{
    survey_deinit(&surveyor->result);
}

bool surveyor_advance(Surveyor *surveyor, uint64_t horizon_ns)
{
    if (surveyor->has_result && horizon_ns >= surveyor->result.end_ns) {
        /* Any process that it leaves in doubt asks again, with its next sample. */
        surveyor->wants_processes = surveyor->result.start_ns <= surveyor->processes->doubt_ns;
        survey_apply(&surveyor->result, surveyor->processes);
        survey_deinit(&surveyor->result);
        surveyor->has_result = false;
        return true;
    }

    bool wanted =
        surveyor->wants_processes || surveyor->wanted_cgroup_id != 0 ||
        surveyor->cgroups->paths.entries.count > surveyor->cgroups_walked + CGROUPS_TURNOVER;
    if (wanted && !surveyor_is_busy(surveyor) && horizon_ns >= surveyor->rest_until_ns)
        start(surveyor);
    return false;
}

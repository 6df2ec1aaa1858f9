#include "daemon/processes/cgroup-tracker.h"

#include "daemon/processes/ancestors.h"

/* A thread that keeps running is read again before its samples would have to wait. */
#define REFRESH_NS (CGROUP_READING_VALID_NS / 2)

#define CONFIRMED_MAX_NS (60 * NS_PER_S) /* a v1 cgroup can be renamed with its threads in it */

static void requests_deinit(CgroupRequests *requests)
{
    VEC_FOREACH (request, requests)
        cgroup_reading_set(&request->reading, NULL);
    VEC_DEINIT(requests);
}

void cgroup_tracker_deinit(CgroupTracker *tracker)
{
    requests_deinit(&tracker->wanted);
    requests_deinit(&tracker->answers);
}

/* Finding a sample's cgroup */

static bool holds_at(const CgroupReading *reading, uint64_t time_ns)
{
    return reading && time_ns <= reading->read_ns + CGROUP_READING_VALID_NS;
}

static bool awaits_reading(const CgroupTracker *tracker, const Task *task)
{
    return task->cgroup.requested_ns > tracker->answered_ns;
}

static bool is_below_v1_root(const CgroupReading *reading)
{
    return reading && !cgroup_reading_is_in_v1_root(reading);
}

static void request_if_due(CgroupTracker *tracker, const ProcessImage *image, Task *task,
                           uint64_t time_ns)
{
    TaskCgroup *cgroup = &task->cgroup;
    uint64_t pause_ns = cgroup->has_failed ? REFRESH_NS : 0;
    if (awaits_reading(tracker, task) || time_ns <= cgroup->requested_ns + pause_ns ||
        (cgroup->latest && time_ns <= cgroup->latest->read_ns + REFRESH_NS))
        return;
    CgroupRequest request = {.pid = image->pid, .tid = task->tid, .task_id = task->id};
    if (VEC_PUSH(&tracker->wanted, request) == 0)
        cgroup->requested_ns = tracker->scanner->processes->files.now_ns;
}

/* The reading of a thread's process or, if that is young, of the nearest ancestor that has one. */
static const CgroupReading *inherited_reading(const Processes *processes, const ProcessImage *image,
                                              uint64_t time_ns)
{
    const CgroupReading *outdated = image->cgroup;
    for (int i = 0; i < ANCESTRY_MAX && image; i++) {
        if (holds_at(image->cgroup, time_ns))
            return image->cgroup;
        if (image->forked_ns + CGROUP_READING_VALID_NS < time_ns)
            break;
        image = processes_find(processes, image->parent_pid);
    }
    return outdated;
}

static bool find_by_reading(CgroupTracker *tracker, ProcessImage *image, Task *task,
                            uint64_t time_ns, bool v2_is_root, SampleCgroup *out)
{
    const Processes *processes = tracker->scanner->processes;
    const TaskCgroup *cgroup = &task->cgroup;
    if (cgroup->requested_ns == 0)
        tracker->new_task_ns = processes->files.now_ns;
    request_if_due(tracker, image, task, time_ns);

    const CgroupReading *reading = cgroup->latest;
    bool has_own = holds_at(reading, time_ns);
    bool is_certain = has_own;
    if (!has_own) {
        reading = inherited_reading(processes, image, time_ns);
    } else if (time_ns < cgroup->moved_ns && holds_at(cgroup->before_move, time_ns)) {
        reading = cgroup->before_move;
        is_certain = time_ns <= reading->read_ns;
    }

    /* The v2 path of a thread that has exited may be marked as deleted. */
    tracker->checks_root |= !v2_is_root || is_below_v1_root(reading);
    if (reading) {
        out->path = v2_is_root ? reading->v1 : cgroup_reading_path(reading);
        out->is_certain = is_certain && !cgroup_path_is_outside(out->path);
    }
    return has_own || cgroup->has_failed || !awaits_reading(tracker, task);
}

/* Returns "" if a walk since the sample did not find its cgroup, and NULL until there was one. */
static const char *find_by_id(ProcScanner *scanner, const Sample *sample)
{
    const char *path = cgroups_path(scanner->cgroups, sample->cgroup_id);
    if (path)
        return path;
    if (scanner->cgroups->walked_ns < sample->time_ns) {
        scanner->wants_cgroups = true;
        return NULL;
    }
    cgroups_add(scanner->cgroups, sample->cgroup_id, "");
    return "";
}

bool cgroup_tracker_find(CgroupTracker *tracker, ProcessImage *image, Task *task,
                         const Sample *sample, SampleCgroup *out)
{
    const Cgroups *cgroups = tracker->scanner->cgroups;
    *out = (SampleCgroup){.path = ""};
    bool has_id = cgroups->ids_are_valid && sample->cgroup_id != 0;
    if (has_id) {
        const char *path = find_by_id(tracker->scanner, sample);
        if (!path)
            return false;
        if (!text_equal(path, "/") || (!cgroups->has_v1 && image->pid != 0)) {
            *out = (SampleCgroup){path, .is_certain = path[0] != '\0'};
            return true;
        }
    }

    /* The idle task is in no cgroup, and /proc no longer has a task whose pid is -1. */
    if (image->pid <= 0 || cgroups->walked_ns == 0) {
        out->is_certain = image->pid == 0;
        return true;
    }
    return find_by_reading(tracker, image, task, sample->time_ns, has_id, out);
}

void cgroup_tracker_confirm(ProcessImage *image, uint64_t since_ns, uint64_t time_ns)
{
    const Task *task = map_get(&image->tasks, (uint32_t)image->pid);
    CgroupReading *reading = task ? task->cgroup.latest : NULL;
    /* Beyond the task's and the image's, the references are those of children, which may move. */
    if (!reading || reading->references > 2)
        return;
    uint64_t requested_ns = task->cgroup.requested_ns;
    if (since_ns <= requested_ns && requested_ns <= reading->read_ns &&
        time_ns <= requested_ns + CONFIRMED_MAX_NS)
        reading->read_ns = MAX(reading->read_ns, time_ns);
}

/* The job that reads /proc */

typedef struct ReadJob {
    Job job;
    CgroupTracker *tracker; /* for `finish` alone */
    const Clock *clock;
    int (*take_reading)(CgroupReading **out, pid_t pid, pid_t tid);
    bool (*is_exiting)(pid_t pid, pid_t tid);
    bool checks_root;
    CgroupRequests requests;
} ReadJob;

static void check_root(const ReadJob *read_job, CgroupRequest *request)
{
    if (request->reading && cgroup_reading_is_in_v1_root(request->reading) &&
        read_job->is_exiting(request->pid, request->tid))
        cgroup_reading_set(&request->reading, NULL);
}

static void run_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    bool saw_other_cgroup = false;
    VEC_FOREACH (request, &read_job->requests) {
        if (read_job->take_reading(&request->reading, request->pid, request->tid) == 0)
            request->reading->read_ns = read_job->clock->monotonic_ns(read_job->clock);
        saw_other_cgroup |= is_below_v1_root(request->reading);
        if (read_job->checks_root)
            check_root(read_job, request);
    }
    if (read_job->checks_root || !saw_other_cgroup)
        return;
    read_job->checks_root = true;
    VEC_FOREACH (request, &read_job->requests)
        check_root(read_job, request);
}

static void finish_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    read_job->tracker->checks_root |= read_job->checks_root;
    read_job->tracker->answers = TAKE(read_job->requests);
}

static void destroy_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    requests_deinit(&read_job->requests);
    free(read_job);
}

/* A new thread may be gone by the time that it is read, so the one it inherits from is read too. */
static void request_ancestor(CgroupTracker *tracker, CgroupRequest request)
{
    const Processes *processes = tracker->scanner->processes;
    const ProcessImage *image = processes_find(processes, request.pid);
    const Task *task = image ? map_get(&image->tasks, (uint32_t)request.tid) : NULL;
    if (!image || (task && task->cgroup.latest))
        return;
    if (request.tid == request.pid || image->ended_ns != 0)
        image = processes_find(processes, processes_living_ancestor(processes, image));
    Task *main_task = image ? map_get(&image->tasks, (uint32_t)image->pid) : NULL;
    if (main_task && image->pid > 0)
        request_if_due(tracker, image, main_task, processes->files.now_ns);
}

void cgroup_tracker_submit(CgroupTracker *tracker, bool quiet)
{
    if (tracker->running || tracker->wanted.count == 0)
        return;
    ReadJob *read_job = malloc(sizeof(*read_job));
    if (!read_job)
        return;
    for (size_t i = 0, sampled = tracker->wanted.count; i < sampled; i++)
        request_ancestor(tracker, tracker->wanted.items[i]);
    *read_job = (ReadJob){
        .job = {.run = run_read, .finish = finish_read, .destroy = destroy_read, .quiet = quiet},
        .tracker = tracker,
        .clock = tracker->clock,
        .take_reading = tracker->take_reading,
        .is_exiting = tracker->is_exiting,
        .checks_root = tracker->checks_root,
        .requests = TAKE(tracker->wanted),
    };
    tracker->running = true;
    tracker->submitted_ns = tracker->scanner->processes->files.now_ns;
    pool_submit(tracker->scanner->pool, &read_job->job);
}

static void apply_answer(Processes *processes, const CgroupRequest *answer)
{
    /* After an exec or a reuse of the pid, the reading may be of another program. */
    ProcessImage *image = processes_find(processes, answer->pid);
    Task *task = image ? map_get(&image->tasks, (uint32_t)answer->tid) : NULL;
    CgroupReading *reading = answer->reading;
    if (!task || task->id != answer->task_id)
        return;
    TaskCgroup *cgroup = &task->cgroup;
    cgroup->has_failed = !reading;
    if (!reading)
        return;

    if (cgroup->latest && !(text_equal(cgroup->latest->v1, reading->v1) &&
                            text_equal(cgroup->latest->v2, reading->v2))) {
        cgroup_reading_set(&cgroup->before_move, cgroup->latest);
        cgroup->moved_ns = reading->read_ns;
    }
    cgroup_reading_set(&cgroup->latest, reading);
    if (task->tid == image->pid || !holds_at(image->cgroup, reading->read_ns))
        cgroup_reading_set(&image->cgroup, reading);
}

bool cgroup_tracker_apply(CgroupTracker *tracker)
{
    if (tracker->answers.count == 0)
        return false;
    VEC_FOREACH (answer, &tracker->answers)
        apply_answer(tracker->scanner->processes, answer);
    requests_deinit(&tracker->answers);
    tracker->running = false;
    tracker->answered_ns = tracker->submitted_ns;
    return true;
}

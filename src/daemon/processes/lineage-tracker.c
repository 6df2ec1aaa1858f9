#include "daemon/processes/lineage-tracker.h"

#include "common/base/log.h"
#include "common/profile/catalog.h"
#include "common/spool/format.h"
#include "daemon/processes/ancestors.h"
#include "daemon/processes/exec-record.h"
#include "daemon/processes/filter.h"

/* A process mostly changes its user as it starts, so the pause between readings grows with age. */
#define PAUSE_MIN_NS NS_PER_S
#define PAUSE_MAX_NS (600 * NS_PER_S)
enum { PAUSE_PER_AGE = 4 };

enum {
    READERS_MAX = 16,     /* with this many stalled, /proc is no longer read */
    REQUESTS_MAX = 16384, /* beyond this, a process is read at a later sample */
};

int lineage_tracker_init(LineageTracker *tracker, const RecordingOptions *options,
                         Processes *processes, const Clock *clock, Mailbox *mailbox)
{
    *tracker = (LineageTracker){
        .options = options,
        .processes = processes,
        .clock = clock,
        .take_reading = process_reading_take,
        .filters_by_cgroup = filter_names_a_cgroup(&options->include, &options->exclude),
        .names = {.mailbox = mailbox},
    };
    return pool_new(&tracker->pool, "lineage", READERS_MAX, mailbox);
}

void lineage_tracker_deinit(LineageTracker *tracker)
{
    pool_free(tracker->pool, POOL_STALL_NS);
    exec_hook_free(tracker->hook);
    user_names_deinit(&tracker->names);
    job_queue_destroy_all(&tracker->wanted);
    VEC_FOREACH (answer, &tracker->answers)
        process_reading_deinit(&answer->reading);
    VEC_DEINIT(&tracker->answers);
    VEC_FOREACH (reading, &tracker->hooked)
        process_reading_deinit(reading);
    VEC_DEINIT(&tracker->hooked);
}

static uint64_t now_ns(const LineageTracker *tracker)
{
    return tracker->processes->files.now_ns;
}

static size_t wanted_argument_bytes(const LineageTracker *tracker)
{
    _Static_assert((size_t)EXEC_ARGUMENTS_MAX_BYTES >= SPOOL_ARGUMENTS_MAX_BYTES,
                   "or a cut would not show");
    return tracker->options->command_lines ? SPOOL_ARGUMENTS_MAX_BYTES : 0;
}

/* What a window is shown */

/* Under another root folder a number may stand for another user, unless it is 0. */
static const char *user_name(LineageTracker *tracker, const ImageLineage *lineage)
{
    uid_t uid = lineage->uid_plus_one - 1;
    if (lineage->uid_plus_one == 0 || (uid != 0 && !lineage->has_our_root))
        return "";
    return user_names_get(&tracker->names, uid, now_ns(tracker));
}

static bool is_hidden(const LineageTracker *tracker, const Program *program)
{
    const RecordingOptions *options = tracker->options;
    return program && filter_excludes_parent(&options->include, &options->exclude, program);
}

static const char *program_name(const LineageTracker *tracker, const Program *program)
{
    return !program ? "" : is_hidden(tracker, program) ? NAME_EXCLUDED : program->name;
}

ShownLineage lineage_tracker_show(LineageTracker *tracker, const ImageLineage *lineage)
{
    return (ShownLineage){
        .parent_pid = is_hidden(tracker, lineage->parent) ? 0 : lineage->parent_pid,
        .user = user_name(tracker, lineage),
        .parent = program_name(tracker, lineage->parent),
        .ancestor = program_name(tracker, lineage->ancestor),
    };
}

uint64_t lineage_tracker_revision(const LineageTracker *tracker, const ImageLineage *lineage)
{
    uint32_t others = tracker->names.revision + (lineage->parent ? lineage->parent->revision : 0) +
                      (lineage->ancestor ? lineage->ancestor->revision : 0);
    return ((uint64_t)lineage->revision + 1) << 32 | others;
}

/* Applying a reading */

/*
 * An image can be in a window before the filter knows it by its path. And a thread with a name of
 * its own can fork an excluded program, whose arguments the fork then has.
 */
static bool hides_arguments(const LineageTracker *tracker, const ProcessImage *image)
{
    const TextList *exclude = &tracker->options->exclude;
    const Program *parent = image->lineage->parent;
    bool is_fork = image->scanned_as_fork || image->forked_from[0].pid != 0;
    return filter_matches_program(exclude, image->name, image->exe) ||
           (is_fork && parent && filter_matches_program(exclude, parent->name, parent->exe));
}

static void postpone_reading(const LineageTracker *tracker, const ProcessImage *image)
{
    uint64_t now_since_1970_ns = now_ns(tracker) + tracker->processes->epoch_ns;
    uint64_t age_ns = now_since_1970_ns - MIN(image->started_ns, now_since_1970_ns);
    uint64_t pause_ns = MIN(age_ns, PAUSE_MAX_NS / PAUSE_PER_AGE) * PAUSE_PER_AGE;
    image->lineage->next_read_ns = now_ns(tracker) + MAX(pause_ns, PAUSE_MIN_NS);
}

static void apply_reading(LineageTracker *tracker, ProcessImage *image,
                          const ProcessReading *reading)
{
    ImageLineage *lineage = image->lineage;
    if (reading->arguments.size > 0 && !hides_arguments(tracker, image))
        lineage_set_arguments(lineage, reading->arguments.data, reading->arguments.size);
    lineage_set_user(lineage, reading->uid, reading->has_our_root, reading->time_ns);
    user_name(tracker, lineage); /* so that it is there by the next flush */
}

/* The hook and its readings */

typedef struct LoadJob {
    Job job;
    ExecHookPlan plan;
    ExecHook *hook;
    int result;
    Error error;
} LoadJob;

static void run_load(Job *job)
{
    LoadJob *load_job = CONTAINER_OF(job, LoadJob, job);
    load_job->result = exec_hook_new(&load_job->plan, &load_job->hook, &load_job->error);
}

static void finish_load(Job *job)
{
    LoadJob *load_job = CONTAINER_OF(job, LoadJob, job);
    LineageTracker *tracker = load_job->plan.context;
    tracker->hook = TAKE(load_job->hook);
    tracker->is_loading_hook = false;
    if (load_job->result < 0 && tracker->options->policy->logs_notes)
        log_info("short processes may lack their users and arguments: %s",
                 error_text(&load_job->error, load_job->result));
}

static void destroy_load(Job *job)
{
    LoadJob *load_job = CONTAINER_OF(job, LoadJob, job);
    exec_hook_free(load_job->hook);
    free(load_job);
}

static void add_reading(void *tracker, ProcessReading *reading)
{
    lineage_tracker_add(tracker, reading);
}

void lineage_tracker_load_hook(LineageTracker *tracker)
{
    LoadJob *load_job = malloc(sizeof(*load_job));
    if (!load_job)
        return;
    *load_job = (LoadJob){
        .job = {.run = run_load, .finish = finish_load, .destroy = destroy_load},
        .plan = {wanted_argument_bytes(tracker), add_reading, tracker},
    };
    tracker->is_loading_hook = true;
    pool_submit(tracker->pool, &load_job->job);
}

void lineage_tracker_drain(LineageTracker *tracker)
{
    if (tracker->hook)
        exec_hook_drain(tracker->hook);
}

void lineage_tracker_add(LineageTracker *tracker, ProcessReading *reading)
{
    if (VEC_PUSH(&tracker->hooked, *reading) < 0) {
        process_reading_deinit(reading);
        return;
    }

    /* Those of different CPUs come only nearly in order. */
    ProcessReading *items = tracker->hooked.items;
    size_t place = tracker->hooked.count - 1;
    for (; place > tracker->hooked_applied && items[place - 1].time_ns > reading->time_ns; place--)
        items[place] = items[place - 1];
    items[place] = TAKE(*reading);
}

static void apply_hooked(LineageTracker *tracker, const ProcessReading *reading)
{
    /* Where records were lost, the table may still have another program under that pid. */
    ProcessImage *image = processes_find(tracker->processes, reading->pid);
    if (!image || image->born_ns > reading->time_ns ||
        strncmp(image->name, reading->name, sizeof(reading->name) - 1) != 0)
        return;
    apply_reading(tracker, image, reading);
    if (reading->kind != READING_AT_EXEC)
        return;

    postpone_reading(tracker, image);
    ImageLineage *before = TAKE(image->lineage->before_exec);
    if (before && !reading->is_set_id)
        lineage_set_user(before, reading->uid, reading->has_our_root, reading->time_ns);
    lineage_unref(before);
}

void lineage_tracker_catch_up(LineageTracker *tracker, uint64_t time_ns)
{
    for (; tracker->hooked_applied < tracker->hooked.count; tracker->hooked_applied++) {
        ProcessReading *reading = &tracker->hooked.items[tracker->hooked_applied];
        if (reading->time_ns > time_ns)
            return;
        apply_hooked(tracker, reading);
        process_reading_deinit(reading);
    }
}

static void drop_applied(LineageTracker *tracker)
{
    size_t applied = TAKE(tracker->hooked_applied);
    tracker->hooked.count -= applied;
    if (applied > 0)
        memmove(tracker->hooked.items, tracker->hooked.items + applied,
                tracker->hooked.count * sizeof(ProcessReading));
}

/* The jobs that read /proc. Each process has its own, so one that stalls holds up no other. */

typedef struct ReadJob {
    Job job;
    LineageTracker *tracker; /* for `finish` alone */
    const Clock *clock;
    int (*take_reading)(ProcessReading *reading, size_t argument_bytes, bool with_cgroup);
    size_t argument_bytes;
    bool with_cgroup;
    ReadingAnswer answer;
} ReadJob;

static void run_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    ReadingAnswer *answer = &read_job->answer;
    answer->reading.time_ns = read_job->clock->monotonic_ns(read_job->clock);
    answer->error =
        read_job->take_reading(&answer->reading, read_job->argument_bytes, read_job->with_cgroup);
}

static void finish_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    LineageTracker *tracker = read_job->tracker;
    tracker->answers.items[tracker->answers.count++] = TAKE(read_job->answer);
}

static void destroy_read(Job *job)
{
    ReadJob *read_job = CONTAINER_OF(job, ReadJob, job);
    process_reading_deinit(&read_job->answer.reading);
    free(read_job);
}

static void request_reading(LineageTracker *tracker, const ProcessImage *image)
{
    if (image->ended_ns != 0 || image->lineage->is_being_read ||
        tracker->requests == REQUESTS_MAX ||
        VEC_RESERVE(&tracker->answers, tracker->requests + 1) < 0)
        return;
    ReadJob *read_job = malloc(sizeof(*read_job));
    if (!read_job)
        return;
    *read_job = (ReadJob){
        .job = {.run = run_read, .finish = finish_read, .destroy = destroy_read},
        .tracker = tracker,
        .clock = tracker->clock,
        .take_reading = tracker->take_reading,
        .argument_bytes = wanted_argument_bytes(tracker),
        .with_cgroup = tracker->filters_by_cgroup,
        .answer = {.image_id = image->id, .reading = {READING_OF_PROC, .pid = image->pid}},
    };
    job_queue_push(&tracker->wanted, &read_job->job);
    image->lineage->is_being_read = true;
    postpone_reading(tracker, image);
    if (++tracker->requests == REQUESTS_MAX)
        log_warning(0, "%d processes wait to be read from /proc; others may lack their users",
                    REQUESTS_MAX);
}

/* The filter hides a parent until its cgroup is known. */
static void watch_parent(LineageTracker *tracker, const Program *program)
{
    const ProcessImage *image = program ? processes_find(tracker->processes, program->pid) : NULL;
    if (image && image->program == program &&
        (program->revision == 0 || image->lineage->next_read_ns <= now_ns(tracker)))
        request_reading(tracker, image);
}

void lineage_tracker_watch(LineageTracker *tracker, ProcessImage *image)
{
    ImageLineage *lineage = image->lineage;
    if (image->pid <= 0)
        return;
    if (lineage->next_read_ns <= now_ns(tracker))
        request_reading(tracker, image);
    if (tracker->filters_by_cgroup) {
        watch_parent(tracker, lineage->parent);
        watch_parent(tracker, lineage->ancestor);
    }
}

void lineage_tracker_note_mapping(LineageTracker *tracker, pid_t pid)
{
    if (tracker->hook || tracker->options->policy->batches_wakeups)
        return;
    ProcessImage *image = processes_find(tracker->processes, pid);
    if (image)
        lineage_tracker_watch(tracker, image);
}

void lineage_tracker_submit(LineageTracker *tracker, bool quiet)
{
    for (Job *job = tracker->wanted.first; job; job = job->next)
        job->quiet = quiet;
    pool_submit_all(tracker->pool, &tracker->wanted);
    if (tracker->requests > 0 || tracker->is_loading_hook)
        pool_tend(tracker->pool);
}

static void apply_answer(LineageTracker *tracker, const ReadingAnswer *answer)
{
    /* After an exec or a reuse of the pid, the reading may be of another program. */
    const ProcessReading *reading = &answer->reading;
    ProcessImage *image = processes_find(tracker->processes, reading->pid);
    if (!image || image->id != answer->image_id)
        return;
    image->lineage->is_being_read = false;
    if (!processes_is_current(tracker->processes, image)) {
        image->lineage->next_read_ns = 0;
        return;
    }

    Program *program = image->program;
    if (tracker->filters_by_cgroup && program && program->image_id == image->id) {
        cgroup_reading_set(&program->cgroup, reading->cgroup ?: program->cgroup);
        program->revision++;
    }
    if (answer->error < 0)
        return;

    if (image->parent_pid == 0)
        image->parent_pid = reading->parent_pid; /* the record of its fork was lost */
    processes_find_parents(tracker->processes, image);
    apply_reading(tracker, image, reading);

    /* An exec sets the arguments last. */
    if (tracker->options->command_lines && reading->arguments.size == 0 &&
        reading->time_ns < image->born_ns + PAUSE_MIN_NS)
        image->lineage->next_read_ns = 0;
}

void lineage_tracker_apply(LineageTracker *tracker, uint64_t horizon_ns)
{
    lineage_tracker_catch_up(tracker, horizon_ns);
    drop_applied(tracker);
    VEC_FOREACH (answer, &tracker->answers) {
        apply_answer(tracker, answer);
        process_reading_deinit(&answer->reading);
    }
    tracker->requests -= (unsigned)TAKE(tracker->answers.count);
}

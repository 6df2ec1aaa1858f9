#include "daemon/runtimes/runtime-tracker.h"

/*
 * A plan is asked for again after a share of the time that its process has been tracked. Rounds are
 * spaced likewise, as the frames that are new in a process's last round may never get names.
 */
enum { RETRY_SHARE = 4, ROUND_SHARE = 32 };
#define RETRY_MIN_NS (2 * NS_PER_MS)
#define RETRY_MAX_NS (30 * NS_PER_S) /* a program may embed a runtime, and never start it */
#define RETRY_FAILED_NS (10 * NS_PER_S)
#define ROUND_MIN_NS (5 * NS_PER_MS)
#define BATCHED_ROUND_MIN_NS (250 * NS_PER_MS)

#define REASON_UNREADABLE "reading its memory failed or took too long"

typedef enum PlanState { PLAN_WANTED, PLAN_REQUESTED, PLAN_SET, PLAN_REFUSED } PlanState;

/* It holds no reference to its image, which would keep the image's ended tasks. */
typedef struct Tracked {
    pid_t pid;
    uint64_t image;                      /* an id */
    uint32_t runtime_file, scripts_file; /* ids */
    uint64_t mapping_address;            /* in the runtime's file */
    Language language;
    PlanState state;
    uint64_t since_ns, retry_ns;
} Tracked;

typedef struct PlanJob {
    Job job;
    RuntimeTracker *tracker; /* for `finish` alone */
    Symbolizer *symbolizer;
    PinnedFile *pinned;
    pid_t pid;
    uint32_t scripts_file;
    int result;
    WalkPlan plan;
    Error error;
} PlanJob;

static uint64_t now_ns(const RuntimeTracker *tracker)
{
    return tracker->processes->files.now_ns;
}

static ProcessImage *living_image(const RuntimeTracker *tracker, const Tracked *tracked)
{
    ProcessImage *image = processes_find(tracker->processes, tracked->pid);
    return image && image->id == tracked->image && image->ended_ns == 0 ? image : NULL;
}

static Tracked *find(const RuntimeTracker *tracker, const ProcessImage *image)
{
    Tracked *tracked = image ? map_get(&tracker->tracked, (uint32_t)image->pid) : NULL;
    return tracked && tracked->image == image->id ? tracked : NULL;
}

static void stop_reading(RuntimeTracker *tracker, ProcessImage *image)
{
    files_unref(&tracker->processes->files, TAKE(image->scripts));
    if (image->jit)
        image->jit->runtime.jit.scripts = 0;
    (void)script_sampler_set_plan(tracker->sampler, image, NULL);
}

/* Memory that has not been confirmed by now may be another program's, and is never read. */
static void untrack(RuntimeTracker *tracker, Tracked *tracked)
{
    File *scripts = files_get(&tracker->processes->files, tracked->scripts_file);
    if (scripts && !(scripts->pinned && scripts->runtime.scripts.is_confirmed))
        scripts->unusable_until_ns = UINT64_MAX;
    ProcessImage *image = living_image(tracker, tracked);
    if (image)
        stop_reading(tracker, image);
    free(map_remove(&tracker->tracked, (uint32_t)tracked->pid));
}

void runtime_tracker_deinit(RuntimeTracker *tracker)
{
    MAP_FOREACH (Tracked, tracked, &tracker->tracked)
        free(tracked);
    map_deinit(&tracker->tracked);
}

/* Finding the processes */

static Tracked *track(RuntimeTracker *tracker, ProcessImage *image, const Mapping *mapping)
{
    Files *files = &tracker->processes->files;
    Tracked *former = map_get(&tracker->tracked, (uint32_t)image->pid);
    if (former)
        untrack(tracker, former);

    Language language = mapping->file->runtime.mapped.language;
    AUTO_FREE Tracked *tracked = malloc(sizeof(*tracked));
    File *scripts = files_add(files, FILE_SCRIPTS, language_module(language), now_ns(tracker));
    if (!tracked || !scripts || map_put(&tracker->tracked, (uint32_t)image->pid, tracked) < 0) {
        files_unref(files, scripts);
        return NULL;
    }
    scripts->runtime.scripts.file = mapping->file->id;
    scripts->runtime.scripts.language = language;
    scripts->runtime.scripts.mapping =
        (RuntimeMapping){mapping->start, mapping->end, mapping->file_offset};
    image->scripts = scripts;
    *tracked = (Tracked){.pid = image->pid,
                         .image = image->id,
                         .runtime_file = mapping->file->id,
                         .scripts_file = scripts->id,
                         .mapping_address = mapping->start,
                         .language = language,
                         .since_ns = now_ns(tracker)};
    return TAKE(tracked);
}

static bool is_wanted_runtime(const RuntimeTracker *tracker, const Mapping *mapping)
{
    return mapping && mapping->file && mapping->file->kind == FILE_MAPPED &&
           languages_have(tracker->options->runtimes, mapping->file->runtime.mapped.language);
}

/* The mapping by which an image is tracked, or NULL if something has replaced it. */
static const Mapping *tracked_mapping(const ProcessImage *image, const Tracked *tracked)
{
    const Mapping *mapping = maps_find(image->maps, tracked->mapping_address);
    return mapping && mapping->file && mapping->file->id == tracked->runtime_file ? mapping : NULL;
}

/* Of two runtimes in a process, the lower one is read, as a program lies below its libraries. */
static void examine(RuntimeTracker *tracker, ProcessImage *image)
{
    Tracked *tracked = find(tracker, image);
    bool is_mapped = tracked && tracked_mapping(image, tracked);
    if (image->ended_ns != 0 || (is_mapped && tracked->state == PLAN_SET))
        return;
    for (uint32_t i = 0; image->maps && i < image->maps->count; i++) {
        const Mapping *mapping = &image->maps->mappings[i];
        if (!is_wanted_runtime(tracker, mapping))
            continue;
        if (!is_mapped || mapping->file->id != tracked->runtime_file)
            track(tracker, image, mapping);
        return;
    }
    if (tracked)
        untrack(tracker, tracked);
}

static void inherit(RuntimeTracker *tracker, ProcessImage *child, const ProcessImage *parent_image)
{
    const Tracked *parent = find(tracker, parent_image);
    const Mapping *mapping = parent ? tracked_mapping(child, parent) : NULL;
    Tracked *tracked = mapping ? track(tracker, child, mapping) : NULL;
    if (!tracked)
        return;
    tracked->state = parent->state == PLAN_REQUESTED ? PLAN_WANTED : parent->state;
    if (tracked->state == PLAN_REFUSED)
        stop_reading(tracker, child);
    else if (parent_image->plan &&
             script_sampler_set_plan(tracker->sampler, child, &parent_image->plan->walk) < 0)
        tracked->state = PLAN_WANTED;
}

void runtime_tracker_follow(RuntimeTracker *tracker, const SidebandRecord *record)
{
    ProcessImage *image = processes_find(tracker->processes, record->pid);
    if (!image)
        return;
    if (record->kind == SIDEBAND_FORK && record->pid != record->parent_pid)
        inherit(tracker, image, processes_find(tracker->processes, record->parent_pid));
    else if (record->kind == SIDEBAND_MMAP &&
             is_wanted_runtime(tracker, maps_find(image->maps, record->start)))
        examine(tracker, image);
}

/* Getting their plans */

static void refuse(RuntimeTracker *tracker, Tracked *tracked, ProcessImage *image,
                   const char *reason)
{
    tracked->state = PLAN_REFUSED;
    stop_reading(tracker, image);
    runtime_stats_note_unread(tracker->stats, image->name, tracked->language, reason);
}

static void run_plan(Job *job)
{
    PlanJob *asked = CONTAINER_OF(job, PlanJob, job);
    asked->result =
        symbolizer_find_plan(asked->symbolizer, asked->pinned, &asked->plan, &asked->error);
}

static void finish_plan(Job *job)
{
    PlanJob *asked = CONTAINER_OF(job, PlanJob, job);
    RuntimeTracker *tracker = asked->tracker;
    Tracked *tracked = map_get(&tracker->tracked, (uint32_t)asked->pid);
    ProcessImage *image = tracked ? living_image(tracker, tracked) : NULL;
    if (!image || tracked->scripts_file != asked->scripts_file)
        return;
    if (asked->result == 0) {
        bool is_set = script_sampler_set_plan(tracker->sampler, image, &asked->plan) == 0;
        tracked->state = is_set ? PLAN_SET : PLAN_WANTED;
    } else if (asked->result == -EAGAIN || asked->result == -ESRCH || asked->result == -ENOMEM) {
        tracked->state = PLAN_WANTED;
    } else if (asked->result == -ENOTSUP) {
        refuse(tracker, tracked, image, asked->error.text);
    } else {
        tracked->state = PLAN_WANTED;
        tracked->retry_ns = MAX(tracked->retry_ns, now_ns(tracker) + RETRY_FAILED_NS);
        runtime_stats_note_unread(tracker->stats, image->name, tracked->language,
                                  REASON_UNREADABLE);
    }
}

static void destroy_plan(Job *job)
{
    PlanJob *asked = CONTAINER_OF(job, PlanJob, job);
    pinned_file_unref(asked->pinned);
    free(asked);
}

static void request_plan(RuntimeTracker *tracker, Tracked *tracked, const File *scripts)
{
    RequestQueue *queue =
        symbolizer_client_runtime_queue(tracker->recognition.symbolizers, scripts->pinned);
    PlanJob *asked = malloc(sizeof(*asked));
    if (!asked)
        return;
    *asked = (PlanJob){
        .job = {.run = run_plan, .finish = finish_plan, .destroy = destroy_plan},
        .tracker = tracker,
        .symbolizer = queue->symbolizer,
        .pinned = pinned_file_ref(scripts->pinned),
        .pid = tracked->pid,
        .scripts_file = scripts->id,
    };
    uint64_t pause_ns = (now_ns(tracker) - tracked->since_ns) / RETRY_SHARE;
    tracked->retry_ns = now_ns(tracker) + MIN(MAX(pause_ns, RETRY_MIN_NS), RETRY_MAX_NS);
    tracked->state = PLAN_REQUESTED;
    pool_submit(queue->pool, &asked->job);
    pool_tend(queue->pool);
}

/* Under a filter, or short of descriptors, a process is read only once a sample of it counts. */
static bool may_be_read(const RuntimeTracker *tracker, const ProcessImage *image)
{
    if (image->spooled.window != 0)
        return true;
    return !recording_has_filter(tracker->options) &&
           (image->scripts->state != FILE_UNOPENED ||
            files_may_open_early(&tracker->processes->files));
}

/*
 * An exec has written its record before /proc can give the new program's memory. So if the records
 * up to after the open show no exec or exit, and none was lost, the memory is this image's.
 */
static void confirm_memory(const RuntimeTracker *tracker, const ProcessImage *image)
{
    image->scripts->runtime.scripts.is_confirmed |=
        image->scripts->pinned && processes_is_current(tracker->processes, image);
}

static void advance_process(RuntimeTracker *tracker, Tracked *tracked, ProcessImage *image)
{
    File *scripts = image->scripts;
    bool plan_is_due = tracked->state == PLAN_WANTED && now_ns(tracker) >= tracked->retry_ns;
    if (plan_is_due || (image->jit && image->jit->state != FILE_UNOPENED))
        files_want(&tracker->processes->files, scripts, (MappingRef){.pid = image->pid});
    if (image->jit) {
        image->jit->runtime.jit.scripts = scripts->id;
        scripts->sampled_ns = MAX(scripts->sampled_ns, image->jit->sampled_ns);
    }
    confirm_memory(tracker, image);
    if (image->plan && tracker->sampler->problem.text[0] != '\0')
        tracker->stats->bpf_problem = tracker->sampler->problem;

    if (tracked->state == PLAN_WANTED && tracked->language != LANGUAGE_JAVA)
        script_sampler_prepare(tracker->sampler); /* HotSpot's stacks need no walker */
    if (scripts->open_error == -EACCES || scripts->open_error == -EPERM)
        refuse(tracker, tracked, image, "perfsnapd may not read its memory");
    else if (now_ns(tracker) < scripts->unusable_until_ns)
        runtime_stats_note_unread(tracker->stats, image->name, tracked->language,
                                  REASON_UNREADABLE);
    else if (plan_is_due && scripts->pinned && scripts->runtime.scripts.is_confirmed)
        request_plan(tracker, tracked, scripts);
}

static uint64_t next_round_ns(const RuntimeTracker *tracker, const Tracked *tracked)
{
    if (tracked->state == PLAN_WANTED && tracked->retry_ns > now_ns(tracker))
        return tracked->retry_ns;
    uint64_t pause_ns = (now_ns(tracker) - tracked->since_ns) / ROUND_SHARE;
    return now_ns(tracker) + MAX(pause_ns, ROUND_MIN_NS);
}

/* The other runtimes' readers also name their JIT code, so they are needed for a first frame. */
static bool is_deferred(const RuntimeTracker *tracker, const Tracked *tracked)
{
    return tracker->defers_plans && tracked->state == PLAN_WANTED &&
           (tracked->language == LANGUAGE_PYTHON || tracked->language == LANGUAGE_PHP);
}

void runtime_tracker_advance(RuntimeTracker *tracker, bool scan_applied)
{
    tracker->next_round_ns = UINT64_MAX;
    if (tracker->options->runtimes == 0)
        return;
    recognition_advance(&tracker->recognition);
    if (TAKE(tracker->recognition.has_found) || scan_applied)
        MAP_FOREACH (ProcessImage, image, &tracker->processes->images)
            examine(tracker, image);

    memset(tracker->stats->processes, 0, sizeof(tracker->stats->processes));
    MAP_FOREACH (Tracked, tracked, &tracker->tracked) {
        ProcessImage *image = living_image(tracker, tracked);
        if (!image) {
            untrack(tracker, tracked);
        } else if (image->scripts && is_deferred(tracker, tracked)) {
            confirm_memory(tracker, image); /* if it was opened, lookups of JIT code await this */
        } else if (image->scripts && may_be_read(tracker, image)) {
            advance_process(tracker, tracked, image);
            tracker->stats->processes[tracked->language] += tracked->state == PLAN_SET;
            uint64_t due_ns = next_round_ns(tracker, tracked);
            tracker->next_round_ns = MIN(tracker->next_round_ns, due_ns);
        }
    }
}

uint64_t runtime_tracker_sleep_ns(const RuntimeTracker *tracker)
{
    if (tracker->next_round_ns <= now_ns(tracker))
        return UINT64_MAX;
    uint64_t sleep_ns = tracker->next_round_ns - now_ns(tracker);
    return tracker->options->policy->batches_wakeups ? MAX(sleep_ns, BATCHED_ROUND_MIN_NS)
                                                     : sleep_ns;
}

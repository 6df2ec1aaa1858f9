#include "daemon/resources/monitor.h"

#include "common/base/log.h"
#include "common/base/units.h"
#include "common/spool/usage-record.h"
#include "daemon/processes/filter.h"

#define AT_END_NS (100 * NS_PER_MS) /* a reading up to this late counts as at a window's end */
#define READING_TIMEOUT_NS                                                                         \
    (5 * NS_PER_S)                /* then an ended window goes without its last interval           \
                                   */
#define READING_GRACE_NS NS_PER_S /* for the reading under way, at the end */

int resource_monitor_start(ResourceMonitor *monitor, Mailbox *mailbox)
{
    const RecordingOptions *options = monitor->windows->plan.options;
    if (options->resource_interval_ns == 0 || options->events.count == 0)
        return 0;
    monitor->pace.wanted_ns = options->resource_interval_ns;
    TRY(resource_reader_new(&monitor->reader, options));
    return pool_new(&monitor->pool, "resources", 1, mailbox);
}

void resource_monitor_deinit(ResourceMonitor *monitor)
{
    pool_free(monitor->pool, READING_GRACE_NS);
    resource_reader_free(monitor->reader);
}

/* From a reading into the windows */

/* The part of a reading's interval that lies in one window. Times are since 1970. */
typedef struct Share {
    Window *window;
    uint64_t interval_start_ns, interval_end_ns;
    uint64_t start_ns, end_ns;
} Share;

static void add_usage(const Share *share, Usage usage, const char *cgroup, uint64_t process_id)
{
    usage.start_ns = share->interval_start_ns;
    usage.end_ns = share->interval_end_ns;
    usage = usage_within(&usage, share->start_ns, share->end_ns);

    Buffer *out = &share->window->usage;
    size_t size_before = out->size;
    usage_record_put(out, &usage, cgroup, process_id);
    if (out->failed)
        buffer_truncate(out, size_before);
}

/* Returns false if the process is left out, or is no longer the one that was read. */
static bool add_process(ResourceMonitor *monitor, const Share *share,
                        const ResidentProcess *process)
{
    const RecordingOptions *options = monitor->windows->plan.options;
    ProcessImage *image = processes_find(monitor->processes, process->pid);
    if (!image || image->id != process->id || !processes_is_current(monitor->processes, image))
        return false;

    const char *path = cgroup_reading_path(process->cgroup);
    SampleCgroup cgroup = {path, .is_certain = !cgroup_path_is_outside(path)};
    if (filter_excludes(&options->include, &options->exclude, image, cgroup))
        return false;

    Task *task = map_get(&image->tasks, (uint32_t)image->pid);
    int number = strings_add(&share->window->cgroups, path);
    if (!task || number < 0 ||
        window_define_thread(share->window, image, task, (StringId)number) < 0)
        return false;
    lineage_tracker_watch(monitor->windows->plan.lineage, image);
    add_usage(share, process->usage, path, image->id);
    return true;
}

static void add_reading(ResourceMonitor *monitor, const Share *share,
                        const ResourceReading *reading)
{
    add_usage(share, reading->machine, "", 0);
    if (share->window->reduction == REDUCED_DETAIL)
        return;
    VEC_FOREACH (usage, &reading->cgroups.usage)
        add_usage(share, *usage, strings_get(&reading->cgroups.paths, usage->cgroup), 0);
    size_t added = 0;
    VEC_FOREACH (process, &reading->processes)
        if (added < LARGE_PROCESSES_MAX)
            added += add_process(monitor, share, process);
}

/*
 * A reading just after a window's end, or after the first one's start, counts as made at that
 * instant, so that the next window gets no sliver of its interval.
 */
static uint64_t end_of_interval(const ResourceMonitor *monitor, uint64_t read_ns)
{
    const WindowQueue *windows = monitor->windows;
    uint64_t cut_ns = windows->oldest && monitor->read_ns == 0 ? windows->oldest->start_ns : 0;
    for (const Window *window = windows->oldest; window && window != windows->open;
         window = window->newer)
        if (window->end_ns <= read_ns)
            cut_ns = window->end_ns;
    return cut_ns > monitor->read_ns && read_ns - cut_ns <= AT_END_NS ? cut_ns : read_ns;
}

static void add_to_windows(ResourceMonitor *monitor, const ResourceReading *reading,
                           uint64_t end_ns)
{
    const WindowQueue *windows = monitor->windows;
    uint64_t from_ns = monitor->read_ns;
    for (Window *window = windows->oldest; window; window = window->newer) {
        uint64_t until_ns = window == windows->open ? end_ns : MIN(end_ns, window->end_ns);
        from_ns = MAX(from_ns, window->start_ns);
        if (until_ns <= from_ns)
            continue;
        uint64_t epoch_ns = window->epoch_ns;
        Share share = {window, monitor->read_ns + epoch_ns, end_ns + epoch_ns, from_ns + epoch_ns,
                       until_ns + epoch_ns};
        if (window->phase < WINDOW_AWAITS_DISK)
            add_reading(monitor, &share, reading);
        from_ns = until_ns;
    }
}

static void log_limits(ResourceMonitor *monitor, const ResourceReading *reading)
{
    const Pace *pace = &monitor->pace;
    if (pace->interval_ns > pace->wanted_ns && !monitor->has_logged_pace) {
        monitor->has_logged_pace = true;
        log_info("a reading of the resources takes %s of CPU time, so it is done every %s and not "
                 "every %s; Exclude= leaves cgroups out",
                 units_format_span(reading->cpu_ns).text, units_format_span(pace->interval_ns).text,
                 units_format_span(pace->wanted_ns).text);
    }
    if (reading->cgroups.is_cut && !monitor->has_logged_cut) {
        monitor->has_logged_cut = true;
        log_warning(0,
                    "the resources of some cgroups are not read: there are more than %d, or they "
                    "lie deeper than %d levels, or their paths are longer than %d bytes",
                    HIERARCHY_CGROUPS_MAX, HIERARCHY_DEPTH_MAX, HIERARCHY_PATH_MAX_BYTES);
    }
}

void resource_monitor_apply(ResourceMonitor *monitor, const ResourceReading *reading)
{
    uint64_t end_ns = end_of_interval(monitor, reading->read_ns);
    if (reading->machine.known != 0)
        add_to_windows(monitor, reading, end_ns);
    monitor->read_ns = end_ns;

    pace_note_reading(&monitor->pace, reading->read_ns, reading->cpu_ns,
                      monitor->processes->epoch_ns);
    RecordingStats *stats = monitor->windows->plan.stats;
    stats->resources.interval_ns = monitor->pace.interval_ns;
    stats->resources.cgroups = reading->cgroups.usage.count;
    log_limits(monitor, reading);
}

/* The job */

typedef struct ReadingJob {
    Job job;
    ResourceMonitor *monitor;
    ResourceReader *reader;
    ResourceReading reading;
} ReadingJob;

static void run_reading(Job *job)
{
    ReadingJob *self = CONTAINER_OF(job, ReadingJob, job);
    int r = resource_reader_read(self->reader, &self->reading);
    if (r < 0)
        log_warning(r, "cannot read the resources: %m");
}

static void finish_reading(Job *job)
{
    ReadingJob *self = CONTAINER_OF(job, ReadingJob, job);
    self->monitor->reader = TAKE(self->reader);
    resource_monitor_apply(self->monitor, &self->reading);
}

static void destroy_reading(Job *job)
{
    ReadingJob *self = CONTAINER_OF(job, ReadingJob, job);
    resource_reader_free(self->reader);
    resource_reading_deinit(&self->reading);
    free(self);
}

/* Kernel threads have no executable. */
static int list_processes(const ResourceMonitor *monitor, ResidentProcesses *out)
{
    MAP_FOREACH (const ProcessImage, image, &monitor->processes->images) {
        bool is_new = monitor->listed_ns > 0 && image->born_ns > monitor->listed_ns;
        if (image->exe && image->ended_ns == 0)
            TRY(VEC_PUSH(out, (ResidentProcess){image->id, image->pid, .is_new = is_new}));
    }
    return 0;
}

static int submit_reading(ResourceMonitor *monitor, uint64_t now_ns)
{
    AUTO_VEC ResidentProcesses processes = {0};
    TRY(list_processes(monitor, &processes));
    ReadingJob *job = TRY_ALLOC(malloc(sizeof(*job)));
    *job = (ReadingJob){
        .job = {.run = run_reading, .finish = finish_reading, .destroy = destroy_reading},
        .monitor = monitor,
        .reader = TAKE(monitor->reader),
        .reading.processes = TAKE(processes),
    };
    monitor->listed_ns = now_ns;
    pool_submit(monitor->pool, &job->job);
    return 0;
}

void resource_monitor_advance(ResourceMonitor *monitor, uint64_t now_ns)
{
    if (!monitor->pool)
        return;
    WindowQueue *windows = monitor->windows;
    bool may_wait = !monitor->reader || pace_allows_extra(&monitor->pace, now_ns);
    bool is_wanted = windows->open && now_ns >= monitor->pace.due_ns;
    for (Window *window = windows->oldest; window != windows->open; window = window->newer) {
        window->awaits_usage = may_wait && window->phase < WINDOW_AWAITS_DISK &&
                               monitor->read_ns < window->end_ns &&
                               now_ns - window->end_ns < READING_TIMEOUT_NS;
        is_wanted |= window->awaits_usage;
    }
    if (is_wanted && monitor->reader && submit_reading(monitor, now_ns) < 0)
        monitor->pace.due_ns = now_ns + monitor->pace.wanted_ns;
    pool_tend(monitor->pool);
}

uint64_t resource_monitor_sleep_ns(const ResourceMonitor *monitor, uint64_t now_ns)
{
    if (!monitor->reader || !monitor->windows->open)
        return UINT64_MAX;
    return MAX(monitor->pace.due_ns, now_ns) - now_ns + NS_PER_MS; /* sleeps are rounded down */
}

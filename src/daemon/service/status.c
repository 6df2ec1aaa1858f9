#include "daemon/service/status.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"
#include "config.h"
#include "daemon/jobs/worker.h"
#include "daemon/processes/files.h"
#include "daemon/service/runtime-status.h"
#include "daemon/service/service.h"

enum { EARLY_MIN_SECONDS = 30 }; /* of snapshots on request, before their size says much */

typedef struct Figure {
    const char *key;    /* in the reply; to Prometheus `_ns` is seconds, and `_ppb` a ratio */
    const char *metric; /* after `perfsnap_`; one that ends in `_total` is a counter */
    const char *help;
    uint64_t value;
} Figure;

typedef void FigureSink(const Figure *figure, Buffer *out);

/* What the daemon and its workers use. What cannot be read counts as nothing. */
typedef struct Cost {
    uint64_t cpu_ns;         /* since the start, with workers that have ended */
    uint64_t resident_bytes; /* now */
} Cost;

static uint64_t timeval_to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void add_process(Cost *cost, pid_t pid)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) == 0)
        cost->cpu_ns += clock_ns(clock);

    char path[sizeof("/proc/-2147483648/statm")];
    char pages[128];
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    if (io_read_line(AT_FDCWD, path, pages, sizeof(pages)) == 0)
        cost->resident_bytes +=
            strtoull(pages + strcspn(pages, " "), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void add_children_of(Cost *cost, int tasks_fd, const char *thread)
{
    char path[64];
    char children[1024];
    snprintf(path, sizeof(path), "%s/children", thread);
    if (io_read_line(tasks_fd, path, children, sizeof(children)) < 0)
        return;
    char *next = children;
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
        add_process(cost, pid);
}

static Cost measure_cost(void)
{
    Cost cost = {0};
    struct rusage ended;
    if (getrusage(RUSAGE_CHILDREN, &ended) == 0)
        cost.cpu_ns = timeval_to_ns(ended.ru_utime) + timeval_to_ns(ended.ru_stime);
    add_process(&cost, getpid());

    CLEANUP(text_list_deinit) TextList threads = {0};
    AUTO_CLOSE int tasks_fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (disk_list(tasks_fd, &threads) == 0)
        VEC_FOREACH (thread, &threads)
            add_children_of(&cost, tasks_fd, *thread);
    return cost;
}

static uint64_t count_unsampled(const EventSet *event_set)
{
    CpuSet cpus = {0};
    for (size_t i = 0; event_set && i < event_set_count(event_set); i++)
        CPUSET_FOREACH (cpu, &event_set_info(event_set, i)->unsampled)
            cpuset_add(&cpus, cpu);
    return (uint64_t)cpuset_count(&cpus);
}

static void emit(const Figure *figures, size_t count, FigureSink *sink, Buffer *out)
{
    for (size_t i = 0; i < count; i++)
        sink(&figures[i], out);
}

static void emit_sampling(const AlwaysOnStatus *status, FigureSink *sink, Buffer *out)
{
    const SampleTotals *totals = &status->totals;
    const WaitingStats *waiting = &status->recording.waiting;
    const Figure figures[] = {
        {"paused", "paused", "1 while the always-on recording is paused", status->paused},
        {"samples", "samples_total", "Samples taken", totals->samples},
        {"lost", "lost_samples_total", "Samples lost", totals->lost},
        {"throttled", "throttled_total", "Times the kernel throttled the sampling",
         totals->throttled},
        {"lost_changes", "lost_changes_total", "Fork, exec, mmap and exit records lost",
         totals->lost_sideband},
        {"user_stacks", "user_stacks_total", "User stacks walked", totals->user_stacks},
        {"truncated_stacks", "truncated_stacks_total", "User stacks that stopped short of the root",
         totals->truncated_stacks},
        {"reduced_samples", "reduced_samples_total", "Samples that lost detail at the memory cap",
         totals->reduced_samples},
        {"unsampled_cpus", "unsampled_cpus", "CPUs on which an event has no counter",
         count_unsampled(status->event_set)},
        {"named_samples", "named_samples", "Samples with a name, in the last window",
         status->recording.named_samples},
        {"unnamed_samples", "unnamed_samples", "Samples without a name, in the last window",
         status->recording.unnamed_samples},
        {"recent_stacks", "recent_stacks", "Recent user stacks",
         status->recording.recent_stacks.samples},
        {"recent_truncated_stacks", "recent_truncated_stacks",
         "Recent user stacks that stopped short of the root",
         status->recording.recent_stacks.lacking},
        {"recent_samples", "recent_samples", "Recent samples, without the idle loop",
         status->recording.recent_names.samples},
        {"recent_unnamed_samples", "recent_unnamed_samples", "Recent samples without a name",
         status->recording.recent_names.lacking},
        {"resource_interval_ns", "resource_interval_seconds",
         "Time between readings of resources; 0 while there are none",
         status->recording.resources.interval_ns},
        {"resource_cgroups", "resource_cgroups", "Cgroups whose resources are read",
         status->recording.resources.cgroups},
        {"waiting_interval_ns", "waiting_interval_seconds",
         "Time between looks at waiting threads; 0 if there are none", waiting->interval_ns},
        {"waiting_slowed", "waiting_slowed",
         "1 while those looks are spaced out to bound their cost", waiting->is_slowed},
        {"waiting_threads", "waiting_threads", "Threads in the last of them", waiting->threads},
        {"waiting_passes", "waiting_passes_total", "Looks since the last change of settings",
         waiting->passes},
        {"spool_failures", "spool_failures_total", "Failed writes to the spool",
         totals->spool_failures},
    };
    emit(figures, ARRAY_LEN(figures), sink, out);
}

static void emit_archive(const ArchiveStats *stats, FigureSink *sink, Buffer *out)
{
    const SnapshotStats *kept = &stats->snapshots;
    const Figure figures[] = {
        {"snapshots_written", "snapshots_written_total", "Snapshots written", stats->written},
        {"snapshots_failed", "snapshots_failed_total", "Failed tries to write a snapshot",
         stats->failures},
        {"snapshots_abandoned", "snapshots_abandoned_total", "Snapshots given up on",
         stats->abandoned},
        {"snapshots_waiting", "snapshots_waiting", "Windows that wait to be written",
         stats->backlog},
        {"history_snapshots", "history_snapshots", "Snapshots kept", kept->count},
        {"history_bytes", "history_bytes", "Size of the snapshots kept", kept->bytes},
        {"history_start_ns", "history_start_timestamp_seconds", "Start of the oldest snapshot",
         kept->oldest.start_s * NS_PER_S},
        {"last_snapshot_ns", "last_snapshot_timestamp_seconds", "End of the newest snapshot",
         kept->newest.end_s * NS_PER_S},
    };
    emit(figures, ARRAY_LEN(figures), sink, out);
}

static void emit_history(const HistoryStatus *history, FigureSink *sink, Buffer *out)
{
    const HistorySummary *summary = &history->summary;
    uint64_t start_ns =
        summary->step_count > 0 ? summary->steps[summary->step_count - 1].start_ns : 0;
    const Figure figures[] = {
        {"history_store_bytes", "history_store_bytes", "Size of the history", summary->bytes},
        {"history_store_start_ns", "history_store_start_timestamp_seconds", "Start of the history",
         start_ns},
        {"history_store_waiting", "history_store_waiting",
         "Snapshots that wait to enter the history", history->waiting},
        {"history_store_failures", "history_store_failures_total",
         "Failed tries to change the history", history->failures},
        {"history_store_failing", "history_store_failing",
         "1 from such a failure until the history has caught up", history->failure.text[0] != '\0'},
    };
    emit(figures, ARRAY_LEN(figures), sink, out);
}

static void emit_budget(const Budget *budget, FigureSink *sink, Buffer *out)
{
    const Figure figures[] = {
        {"cpu_budget_ppb", "cpu_budget_ratio",
         "CpuBudget= as a share of the machine; 0 if it is off", budget->limit_ppb},
        {"cpu_budget_used_ppb", "cpu_budget_used_ratio",
         "Share of the machine that counted against it in the last 5 minutes",
         budget_used_ppb(budget)},
        {"cpu_budget_level", "cpu_budget_level", "How much detail is given up for it; 0 for none",
         budget->level},
        {"cpu_budget_times_engaged", "cpu_budget_engaged_total",
         "Times that it began to cost detail", budget->times_engaged},
    };
    emit(figures, ARRAY_LEN(figures), sink, out);
}

static void emit_figures(const Service *service, const AlwaysOnStatus *status, FigureSink *sink,
                         Buffer *out)
{
    emit_sampling(status, sink, out);
    if (status->archive)
        emit_archive(archive_stats(status->archive), sink, out);
    if (status->history && status->history->is_on)
        emit_history(status->history, sink, out);
    if (status->budget)
        emit_budget(status->budget, sink, out);

    Cost cost = measure_cost();
    WorkerKills kills = worker_kills();
    FileBudget files = files_budget();
    const Figure figures[] = {
        {"workers_killed", "workers_killed_total", "Workers that were killed or crashed",
         kills.count},
        {"last_worker_kill_ns", "last_worker_kill_timestamp_seconds", "When the last of them ended",
         kills.last_ns},
        {"pinned_files", "pinned_files", "Files held open for their names", files.open_count},
        {"pinned_files_max", "pinned_files_max", "Files that the limit on descriptors has room for",
         files.max_count},
        {"refused_files", "refused_files_total", "Sampled files that there was no room to open",
         files.refused_count},
        {"uptime_ns", "uptime_seconds", "Time since the daemon started",
         clock_ns(CLOCK_BOOTTIME) - service->started_ns},
        {"cpu_ns", "cpu_seconds_total", "CPU time of the daemon and its workers", cost.cpu_ns},
        {"resident_bytes", "resident_bytes", "Resident memory of the daemon and its workers",
         cost.resident_bytes},
        {"recording_bytes", "recording_bytes",
         "What counts against MemoryMax=", status->recording.memory_bytes},
        {"ring_bytes", "ring_bytes", "Memory locked by the rings of all recordings",
         machine_ring_memory(service->machine)->bytes},
    };
    emit(figures, ARRAY_LEN(figures), sink, out);
}

static void append_word(const Figure *figure, Buffer *out)
{
    words_append(out, "%s=%" PRIu64, figure->key, figure->value);
}

static void append_metric(const Figure *figure, Buffer *out)
{
    const char *name = figure->metric;
    buffer_printf(out, "# HELP perfsnap_%s %s.\n# TYPE perfsnap_%s %s\nperfsnap_%s ", name,
                  figure->help, name, text_ends_with(name, "_total") ? "counter" : "gauge", name);
    if (text_ends_with(figure->key, "_ns"))
        buffer_printf(out, "%.3f\n", (double)figure->value / (double)NS_PER_S);
    else if (text_ends_with(figure->key, "_ppb"))
        buffer_printf(out, "%.9f\n", (double)figure->value / 1e9);
    else
        buffer_printf(out, "%" PRIu64 "\n", figure->value);
}

void status_format_metrics(Service *service, Buffer *out)
{
    AlwaysOnStatus status;
    always_on_get_status(service->always_on, &status);
    emit_figures(service, &status, append_metric, out);
}

void status_add_events(Request *request, const EventSet *event_set, const RecordingStats *stats,
                       BudgetLevel level)
{
    for (size_t i = 0; event_set && i < event_set_count(event_set); i++) {
        const EventInfo *event = event_set_info(event_set, i);
        CLEANUP(buffer_deinit) Buffer unsampled = {0};
        cpuset_format(&event->unsampled, &unsampled);

        Buffer *row = request_add_row(request);
        row->failed |= unsampled.failed;
        words_append(row, "event=%s", event->name);
        words_append(row, "frequency=%" PRIu64, event->frequency_hz);
        words_append(row, "period=%" PRIu64, event->period);
        words_append(row, "unsampled=%s", buffer_text(&unsampled));
        if (event->note[0] != '\0')
            words_append(row, "note=%s", event->note);
        if (!stats)
            continue;
        unsigned divisor = budget_level_rate_divisor(level);
        words_append(row, "current_frequency=%" PRIu64, event->frequency_hz / divisor);
        words_append(row, "current_period=%" PRIu64, event->period * divisor);
        words_append(row, "samples=%" PRIu64, stats->events[i].samples);
        words_append(row, "lost=%" PRIu64, stats->events[i].lost);
        words_append(row, "throttled=%" PRIu64, stats->events[i].throttled);
    }
}

void status_add_waiting(Request *request, const WaitingStats *stats)
{
    if (stats->frequency_hz == 0)
        return;
    Buffer *values = &request->values;
    bool has_bpf = stats->bpf_problem.text[0] == '\0';
    words_append(values, "waiting_frequency=%" PRIu64, stats->frequency_hz);
    words_append(values, "waiting_method=%s", has_bpf ? "bpf" : "proc");
    if (!has_bpf)
        words_append(values, "waiting_bpf_problem=%s", stats->bpf_problem.text);
}

static void add_shortfalls(Request *request, const char *lacks, const RecentShare *share)
{
    for (size_t i = 0; i < SHORTFALLS_SHOWN && share->shortfalls[i].samples > 0; i++) {
        const Shortfall *shortfall = &share->shortfalls[i];
        Buffer *row = request_add_row(request);
        words_append(row, "lacks=%s", lacks);
        words_append(row, "program=%s", shortfall->program);
        words_append(row, "module=%s", shortfall->module);
        words_append(row, "build_id=%s", shortfall->build_id);
        words_append(row, "samples=%" PRIu64, shortfall->samples);
        if (shortfall->end != STACK_END_ROOT)
            words_append(row, "cause=%s", stack_end_name(shortfall->end));
    }
}

/*
 * The time that the snapshots will cover once they fill MaxSize=; 0 if there is no telling. A short
 * snapshot is large for its time, so until they fill half of it each counts as a whole interval.
 */
static uint64_t estimate_reach_ns(const SnapshotStats *kept, const Settings *settings)
{
    uint64_t max_bytes = settings->retention.max_bytes;
    if (kept->bytes == 0 || max_bytes == UINT64_MAX)
        return 0;
    double each_ns = (double)kept->seconds * NS_PER_S / (double)kept->count;
    bool is_early = kept->bytes < max_bytes / 2;
    if (is_early && settings->interval_ns == 0 && kept->seconds < EARLY_MIN_SECONDS)
        return 0;
    if (is_early || kept->seconds == 0)
        each_ns = MAX(each_ns, (double)settings->interval_ns);
    uint64_t fitting = MAX(max_bytes / (kept->bytes / kept->count + 1), kept->count);
    double reach_ns = each_ns * (double)fitting;
    return reach_ns < (double)INT64_MAX ? (uint64_t)reach_ns : 0;
}

static void add_current_totals(Buffer *values, const RecordingStats *stats)
{
    uint64_t samples = 0, lost = 0;
    for (size_t i = 0; i < RECORDING_MAX_EVENTS; i++) {
        samples += stats->events[i].samples;
        lost += stats->events[i].lost;
    }
    words_append(values, "current_samples=%" PRIu64, samples);
    words_append(values, "current_lost=%" PRIu64, lost);
    words_append(values, "current_reduced_samples=%" PRIu64, stats->reduced_samples);
}

/* What clients need to tell which setting to change, and to what. */
static void add_limits(Buffer *values, const Settings *settings, const Archive *archive)
{
    words_append(values, "memory_max_bytes=%" PRIu64, (uint64_t)settings->recording.memory_bytes);
    words_append(values, "wanted_resource_interval_ns=%" PRIu64,
                 settings->recording.resource_interval_ns);
    if (settings->retention.keep_ns != UINT64_MAX)
        words_append(values, "keep_ns=%" PRIu64, settings->retention.keep_ns);
    if (settings->retention.max_bytes != UINT64_MAX)
        words_append(values, "max_size_bytes=%" PRIu64, settings->retention.max_bytes);
    uint64_t reach_ns =
        archive ? estimate_reach_ns(&archive_stats(archive)->snapshots, settings) : 0;
    if (reach_ns > 0)
        words_append(values, "max_size_reach_ns=%" PRIu64, reach_ns);
}

static void add_history(Request *request, const HistoryStatus *history)
{
    const Retention *limits = &request->service->settings.history;
    Buffer *values = &request->values;
    if (limits->keep_ns != UINT64_MAX)
        words_append(values, "history_store_keep_ns=%" PRIu64, limits->keep_ns);
    if (limits->max_bytes != UINT64_MAX)
        words_append(values, "history_store_max_size_bytes=%" PRIu64, limits->max_bytes);
    if (!history->is_on)
        return;

    const HistorySummary *summary = &history->summary;
    for (size_t i = 0; i < summary->step_count; i++) {
        Buffer *row = request_add_row(request);
        words_append(row, "step_seconds=%" PRIu64, summary->steps[i].step_seconds);
        words_append(row, "start_ns=%" PRIu64, summary->steps[i].start_ns);
    }
    if (request->peer.level < LEVEL_USE)
        return;
    if (history->failure.text[0] != '\0')
        words_append(values, "history_store_failure=%s", history->failure.text);
    for (size_t i = 0; i < summary->fault_count; i++)
        words_append(request_add_row(request), "%s=%s/history/%s",
                     summary->faults[i].is_newer ? "newer" : "damaged",
                     archive_folders(always_on_archive(request->service->always_on))->path,
                     summary->faults[i].path);
}

/* Where the settings come from, so that a client's advice changes them in the right place. */
static void add_sources(Buffer *values, const Flags *flags)
{
    CLEANUP(buffer_deinit) Buffer keys = {0};
    VEC_FOREACH (flag, &flags->given)
        buffer_printf(&keys, "%s,", flag->setting->key);
    values->failed |= keys.failed;
    words_append(values, "flags=%s", buffer_text(&keys));
    if (flags->config)
        words_append(values, "config=%s", flags->config);
}

/* Paths, and what others run, are not for everyone. */
static void add_unread_files(Request *request, const UnreadFiles *files)
{
    for (const UnreadFile *file = files->items; file < files->items + files->count; file++) {
        Buffer *row = request_add_row(request);
        words_append(row, "unread=%s", file->module);
        words_append(row, "cause=%s", file_problem_text(file->problem).cause);
        words_append(row, "reason=%s", file_problem_text(file->problem).sentence);
    }
}

static void add_confidential(Request *request, const AlwaysOnStatus *status)
{
    Buffer *values = &request->values;
    const char *state = archive_folders(status->archive)->path;
    const ArchiveStats *stats = archive_stats(status->archive);
    words_append(values, "snapshots=%s/snapshots", state);
    words_append(values, "history=%s/history", state);
    if (stats->snapshots.count > 0)
        words_append(values, "last_snapshot=%s/snapshots/%s", state,
                     snapshot_name_format(&stats->snapshots.newest).text);
    if (stats->failure.text[0] != '\0')
        words_append(values, "failure=%s", stats->failure.text);
    words_append(values, "connections=%zu", server_connection_count(request->service->server));
    words_append(values, "recordings=%u", request->service->client_recordings);
    add_sources(values, request->service->flags);
    add_shortfalls(request, "stacks", &status->recording.recent_stacks);
    add_shortfalls(request, "names", &status->recording.recent_names);
    add_unread_files(request, &status->recording.unread);
    runtime_status_add_counts(request, &status->recording.runtimes,
                              request->service->settings.recording.runtimes);
    runtime_status_add_problems(request, &status->recording.runtimes);

    for (size_t i = 0; i < UNNAMED_MODULES_SHOWN; i++) {
        if (status->recording.unnamed[i].samples == 0)
            continue;
        Buffer *row = request_add_row(request);
        words_append(row, "unnamed=%s", status->recording.unnamed[i].module);
        words_append(row, "build_id=%s", status->recording.unnamed[i].build_id);
        words_append(row, "samples=%" PRIu64, status->recording.unnamed[i].samples);
    }
}

static const char *state_name(const Service *service, const AlwaysOnStatus *status)
{
    if (service->stopping)
        return "stopping";
    if (status->paused)
        return "paused";
    return status->event_set && event_set_count(status->event_set) > 0 ? "sampling" : "idle";
}

int request_status(Request *request)
{
    static const char *const call_graphs[] = {
        [CALL_GRAPH_NONE] = "none", [CALL_GRAPH_FP] = "fp", [CALL_GRAPH_DWARF] = "dwarf"};
    Service *service = request->service;
    AlwaysOnStatus status = {0};
    if (service->always_on)
        always_on_get_status(service->always_on, &status);

    Buffer *values = &request->values;
    words_append(values, "version=%s", PERFSNAP_VERSION);
    words_append(values, "pid=%d", getpid());
    words_append(values, "state=%s", state_name(service, &status));
    words_append(values, "call_graph=%s", call_graphs[service->settings.recording.call_graph]);
    words_append(values, "interval_ns=%" PRIu64, service->settings.interval_ns);
    words_append(values, "next_snapshot_ns=%" PRIu64, status.next_snapshot_ns);
    words_append(values, "resume_ns=%" PRIu64, status.resume_ns);
    emit_figures(service, &status, append_word, values);
    add_current_totals(values, &status.recording);
    add_limits(values, &service->settings, status.archive);

    status_add_events(request, status.event_set, &status.recording,
                      status.budget ? status.budget->level : BUDGET_FULL_DETAIL);
    status_add_waiting(request, &status.recording.waiting);
    if (status.history)
        add_history(request, status.history);
    if (request->peer.level >= LEVEL_USE && status.archive)
        add_confidential(request, &status);
    return 0;
}

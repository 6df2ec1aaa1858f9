#include "daemon/archive/history.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "common/base/log.h"
#include "common/worker/history-protocol.h"
#include "daemon/jobs/loop-pool.h"

enum {
    WINDOWS_MAX = 4, /* that wait in memory; later ones enter from their snapshots */
    SNAPSHOTS_BETWEEN_MAINTENANCE = 60, /* so that a step is made once, of all its windows */
    TICK_US = 15000000,
    TICKS_BETWEEN_COMPARISONS = 240, /* an hour; this finds a stretch that was removed or damaged */
    BACKOFF_MAX_TICKS = 64,
};

struct History {
    const Folders *folders;
    HistoryHooks hooks;
    Retention limits;
    LoopPool pool;
    sd_event_source *tick;
    int cancel_fd;

    /* The one job. The thread has these while it is under way. */
    Job job;
    HistoryTask task;
    int code;
    Error error;
    bool under_way;
    _Atomic bool running;

    /* What is due, the most urgent first. */
    VEC(int) windows; /* their columns */
    Span to_erase;
    bool maintenance_due, comparison_due;
    StoredSnapshots missing; /* newest first, as the oldest must enter before it is pruned */
    bool check_due;

    U64Vec refused; /* the sequences of snapshots not to try again before a reload */
    unsigned ticks, snapshots_added;
    unsigned backoff_ticks, ticks_to_wait; /* only new windows and erasing are tried meanwhile */
    HistoryStatus status;
};

static int take_oldest_window(History *history)
{
    int *fds = history->windows.items;
    int oldest = fds[0];
    memmove(fds, fds + 1, --history->windows.count * sizeof(*fds));
    return oldest;
}

static bool choose_background_task(History *history, HistoryTask *task)
{
    if (TAKE(history->maintenance_due)) {
        task->kind = TASK_MAINTAIN;
    } else if (history->missing.count > 0) {
        task->kind = TASK_ADD_SNAPSHOT;
        task->snapshot = history->missing.items[--history->missing.count].name;
    } else if (TAKE(history->comparison_due)) {
        task->kind = TASK_FIND_MISSING;
    } else {
        task->kind = TASK_CHECK_FOLDER;
        return TAKE(history->check_due);
    }
    return true;
}

/* Returns false if there is nothing to do. */
static bool choose_task(History *history, HistoryTask *task)
{
    *task = (HistoryTask){.limits = history->limits, .columns_fd = -1};
    if (history->windows.count > 0) {
        task->kind = TASK_ADD_WINDOW;
        task->columns_fd = take_oldest_window(history);
        return true;
    }
    if (history->to_erase.end_ns > 0) {
        task->kind = TASK_FORGET;
        task->span = TAKE(history->to_erase);
        return true;
    }
    return history->status.is_on && history->ticks_to_wait == 0 &&
           choose_background_task(history, task);
}

static void start_next_task(History *history)
{
    if (!history->under_way && choose_task(history, &history->task)) {
        history->under_way = true;
        loop_pool_submit(&history->pool, &history->job);
    }
    HistoryTaskKind kind = history->task.kind;
    bool adding = history->under_way && (kind == TASK_ADD_WINDOW || kind == TASK_ADD_SNAPSHOT);
    history->status.waiting = history->windows.count + history->missing.count + adding;
}

static void run_task(Job *job)
{
    History *history = CONTAINER_OF(job, History, job);
    history->running = true;
    history->error = (Error){0};
    history->code =
        history_task_run(&history->task, history->folders, history->cancel_fd, &history->error);
    history->running = false;
}

static bool was_refused(const History *history, uint64_t sequence)
{
    VEC_FOREACH (refused, &history->refused)
        if (*refused == sequence)
            return true;
    return false;
}

static void take_missing(History *history, const StoredSnapshots *missing)
{
    for (size_t i = missing->count; i-- > 0;)
        if (!was_refused(history, missing->items[i].name.sequence) &&
            VEC_PUSH(&history->missing, missing->items[i]) < 0)
            break;
    if (history->missing.count > 0)
        log_info("adding %zu earlier snapshot%s to the history", history->missing.count,
                 history->missing.count > 1 ? "s" : "");
    history->maintenance_due |= history->missing.count == 0;
}

static bool has_fault(const HistorySummary *summary, const HistoryFault *fault)
{
    for (size_t i = 0; i < summary->fault_count; i++)
        if (text_equal(summary->faults[i].path, fault->path) &&
            summary->faults[i].bytes == fault->bytes)
            return true;
    return false;
}

static void take_summary(History *history, const HistorySummary *summary)
{
    for (size_t i = 0; i < summary->fault_count; i++) {
        const HistoryFault *fault = &summary->faults[i];
        if (has_fault(&history->status.summary, fault))
            continue;
        log_warning(0, "%s/history/%s %s", history->folders->path, fault->path,
                    fault->is_newer ? "is from a newer release, and is left alone"
                                    : "is a damaged stretch, set aside");
        history->comparison_due |= !fault->is_newer;
    }
    history->status.summary = *summary;
}

static void handle_success(History *history, const HistoryTask *task)
{
    if (task->has_reply)
        take_summary(history, &task->reply.summary);
    history->maintenance_due |= task->reply.maintenance_due;
    if (task->kind == TASK_FIND_MISSING)
        take_missing(history, &task->missing);
    if (task->kind == TASK_ADD_WINDOW)
        history->ticks_to_wait = 0;
    if (!history->comparison_due && history->missing.count == 0) {
        history->backoff_ticks = 0;
        history->status.failure = (Error){0};
    }
}

static void handle_failure(History *history, const HistoryTask *task, int code)
{
    const char *cause = error_text(&history->error, code);
    history->status.failures++;
    if (task->kind == TASK_ADD_SNAPSHOT && (history_is_refusal(code) || code == -ECHILD) &&
        VEC_PUSH(&history->refused, task->snapshot.sequence) == 0) {
        log_warning(code, "%s is left out of the history: %s",
                    snapshot_name_format(&task->snapshot).text, cause);
        return;
    }
    if (!text_equal(cause, history->status.failure.text))
        log_error(code, "%s/history failed, and will catch up from the snapshots: %s",
                  history->folders->path, cause);
    error_format(&history->status.failure, 0, "%s", cause);
    history->missing.count = 0;
    history->comparison_due = true;
    history->maintenance_due |= task->kind == TASK_ADD_WINDOW;
    history->backoff_ticks = MIN(MAX(2 * history->backoff_ticks, 1), BACKOFF_MAX_TICKS);
    history->ticks_to_wait = history->backoff_ticks;
}

static void finish_task(Job *job)
{
    History *history = CONTAINER_OF(job, History, job);
    CLEANUP(history_task_deinit) HistoryTask task = history->task;
    Error error = history->error;
    int code = history->code;
    history->under_way = false;

    history->comparison_due |= task.made_folder;
    if (code < 0)
        handle_failure(history, &task, code);
    else
        handle_success(history, &task);
    if (task.kind == TASK_ADD_SNAPSHOT)
        history->maintenance_due |= history->missing.count == 0 ||
                                    ++history->snapshots_added % SNAPSHOTS_BETWEEN_MAINTENANCE == 0;
    start_next_task(history);

    if (task.kind == TASK_FORGET)
        history->hooks.erased(history->hooks.context, code, task.reply.erased, &error);
    if (task.kind != TASK_CHECK_FOLDER)
        history->hooks.changed(history->hooks.context);
}

/* The job is embedded in the history, so there is nothing to free. */
static void keep_job(UNUSED Job *job)
{
}

static int on_tick(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    History *history = context;
    history->check_due = true;
    history->comparison_due |= ++history->ticks % TICKS_BETWEEN_COMPARISONS == 0;
    history->ticks_to_wait -= history->ticks_to_wait > 0;
    start_next_task(history);
    TRY(sd_event_source_set_time_relative(source, TICK_US));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void drop_windows(History *history)
{
    VEC_FOREACH (fd, &history->windows)
        closep(fd);
    VEC_DEINIT(&history->windows);
}

bool history_free(History *history)
{
    if (!history)
        return true;
    sd_event_source_disable_unref(history->tick);
    if (history->cancel_fd >= 0)
        eventfd_write(history->cancel_fd, 1);
    loop_pool_deinit(&history->pool);
    if (history->running)
        return false;

    if (history->under_way)
        history_task_deinit(&history->task);
    drop_windows(history);
    VEC_DEINIT(&history->missing);
    VEC_DEINIT(&history->refused);
    closep(&history->cancel_fd);
    free(history);
    return true;
}

DEFINE_CLEANUP(History, history_free)

int history_new(History **out, sd_event *loop, const Folders *folders, HistoryHooks hooks)
{
    CLEANUP(history_freep) History *history = TRY_ALLOC(malloc(sizeof(*history)));
    *history = (History){
        .folders = folders,
        .hooks = hooks,
        .cancel_fd = -1,
        .job = {.run = run_task, .finish = finish_task, .destroy = keep_job},
    };
    history->cancel_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    TRY(loop_pool_init(&history->pool, loop, "history", 1));
    TRY(sd_event_add_time_relative(loop, &history->tick, CLOCK_MONOTONIC, TICK_US, 0, on_tick,
                                   history));
    *out = TAKE(history);
    return 0;
}

void history_set_limits(History *history, Retention limits)
{
    history->limits = limits;
    history->status.is_on = limits.max_bytes > 0;
    if (!history->status.is_on)
        drop_windows(history);
    history->missing.count = history->refused.count = 0;
    history->comparison_due = true;
    history->ticks_to_wait = 0;
    start_next_task(history);
}

static int queue_window(History *history, int columns_fd)
{
    if (columns_fd < 0 || history->windows.count == WINDOWS_MAX)
        return -ENOBUFS;
    TRY(VEC_RESERVE(&history->windows, 1));
    int copy = TRY(SYS(fcntl(columns_fd, F_DUPFD_CLOEXEC, 0)));
    history->windows.items[history->windows.count++] = copy;
    return 0;
}

void history_submit(History *history, int columns_fd)
{
    if (history->status.is_on && queue_window(history, columns_fd) < 0)
        history->comparison_due = true;
    start_next_task(history);
}

void history_erase(History *history, Span span)
{
    history->to_erase = span;
    start_next_task(history);
}

const HistoryStatus *history_status(const History *history)
{
    return &history->status;
}

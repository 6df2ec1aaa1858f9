#include "daemon/archive/history-keeper.h"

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

struct HistoryKeeper {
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
    Span to_forget;
    bool maintenance_due, comparison_due;
    StoredSnapshots missing; /* newest first, as the oldest must enter before it is pruned */
    bool check_due;

    U64Vec refused; /* the sequences of snapshots not to try again before a reload */
    unsigned ticks, snapshots_added;
    unsigned backoff_ticks, ticks_to_wait; /* only new windows and erasing are tried meanwhile */
    HistoryStatus status;
};

static int take_oldest_window(HistoryKeeper *keeper)
{
    int *fds = keeper->windows.items;
    int oldest = fds[0];
    memmove(fds, fds + 1, --keeper->windows.count * sizeof(*fds));
    return oldest;
}

static bool choose_background_task(HistoryKeeper *keeper, HistoryTask *task)
{
    task->is_import = keeper->missing.count > 0;
    if (TAKE(keeper->maintenance_due)) {
        task->kind = TASK_MAINTAIN;
    } else if (keeper->missing.count > 0) {
        task->kind = TASK_ADD_SNAPSHOT;
        task->snapshot = keeper->missing.items[--keeper->missing.count].name;
    } else if (TAKE(keeper->comparison_due)) {
        task->kind = TASK_FIND_MISSING;
    } else {
        task->kind = TASK_CHECK_FOLDER;
        return TAKE(keeper->check_due);
    }
    return true;
}

/* Returns false if there is nothing to do. */
static bool choose_task(HistoryKeeper *keeper, HistoryTask *task)
{
    *task = (HistoryTask){.limits = keeper->limits, .columns_fd = -1};
    if (keeper->windows.count > 0) {
        task->kind = TASK_ADD_WINDOW;
        task->columns_fd = take_oldest_window(keeper);
        return true;
    }
    if (keeper->to_forget.end_ns > 0) {
        task->kind = TASK_FORGET;
        task->span = TAKE(keeper->to_forget);
        return true;
    }
    return keeper->status.is_on && keeper->ticks_to_wait == 0 &&
           choose_background_task(keeper, task);
}

static void start_next_task(HistoryKeeper *keeper)
{
    if (!keeper->under_way && choose_task(keeper, &keeper->task)) {
        keeper->under_way = true;
        loop_pool_submit(&keeper->pool, &keeper->job);
    }
    HistoryTaskKind kind = keeper->task.kind;
    bool adding = keeper->under_way && (kind == TASK_ADD_WINDOW || kind == TASK_ADD_SNAPSHOT);
    keeper->status.waiting = keeper->windows.count + keeper->missing.count + adding;
}

static void run_task(Job *job)
{
    HistoryKeeper *keeper = CONTAINER_OF(job, HistoryKeeper, job);
    keeper->running = true;
    keeper->error = (Error){0};
    keeper->code =
        history_task_run(&keeper->task, keeper->folders, keeper->cancel_fd, &keeper->error);
    keeper->running = false;
}

static bool was_refused(const HistoryKeeper *keeper, uint64_t sequence)
{
    VEC_FOREACH (refused, &keeper->refused)
        if (*refused == sequence)
            return true;
    return false;
}

static void take_missing(HistoryKeeper *keeper, const StoredSnapshots *missing)
{
    for (size_t i = missing->count; i-- > 0;)
        if (!was_refused(keeper, missing->items[i].name.sequence) &&
            VEC_PUSH(&keeper->missing, missing->items[i]) < 0)
            break;
    if (keeper->missing.count > 0)
        log_info("adding %zu earlier snapshot%s to the history", keeper->missing.count,
                 keeper->missing.count > 1 ? "s" : "");
    keeper->maintenance_due |= keeper->missing.count == 0;
}

static bool has_fault(const HistorySummary *summary, const HistoryFault *fault)
{
    for (size_t i = 0; i < summary->fault_count; i++)
        if (text_equal(summary->faults[i].path, fault->path) &&
            summary->faults[i].bytes == fault->bytes)
            return true;
    return false;
}

static void take_summary(HistoryKeeper *keeper, const HistorySummary *summary)
{
    for (size_t i = 0; i < summary->fault_count; i++) {
        const HistoryFault *fault = &summary->faults[i];
        if (has_fault(&keeper->status.summary, fault))
            continue;
        log_warning(0, "%s/history/%s %s", keeper->folders->path, fault->path,
                    fault->is_newer ? "is from a newer release, and is left alone"
                                    : "is a damaged stretch, set aside");
        keeper->comparison_due |= !fault->is_newer;
    }
    keeper->status.summary = *summary;
}

static void handle_success(HistoryKeeper *keeper, const HistoryTask *task)
{
    if (task->has_reply)
        take_summary(keeper, &task->reply.summary);
    keeper->maintenance_due |= task->reply.maintenance_due;
    if (task->kind == TASK_FIND_MISSING)
        take_missing(keeper, &task->missing);
    if (task->kind == TASK_ADD_WINDOW)
        keeper->ticks_to_wait = 0;
    if (!keeper->comparison_due && keeper->missing.count == 0) {
        keeper->backoff_ticks = 0;
        keeper->status.failure = (Error){0};
    }
}

static void handle_failure(HistoryKeeper *keeper, const HistoryTask *task, int code)
{
    const char *cause = error_text(&keeper->error, code);
    keeper->status.failures++;
    if (task->kind == TASK_ADD_SNAPSHOT && (history_is_refusal(code) || code == -ECHILD) &&
        VEC_PUSH(&keeper->refused, task->snapshot.sequence) == 0) {
        log_warning(code, "%s is left out of the history: %s",
                    snapshot_name_format(&task->snapshot).text, cause);
        return;
    }
    if (!text_equal(cause, keeper->status.failure.text))
        log_error(code, "%s/history failed, and will catch up from the snapshots: %s",
                  keeper->folders->path, cause);
    error_format(&keeper->status.failure, 0, "%s", cause);
    keeper->missing.count = 0;
    keeper->comparison_due = true;
    keeper->maintenance_due |= task->kind == TASK_ADD_WINDOW;
    keeper->backoff_ticks = MIN(MAX(2 * keeper->backoff_ticks, 1), BACKOFF_MAX_TICKS);
    keeper->ticks_to_wait = keeper->backoff_ticks;
}

static void finish_task(Job *job)
{
    HistoryKeeper *keeper = CONTAINER_OF(job, HistoryKeeper, job);
    CLEANUP(history_task_deinit) HistoryTask task = keeper->task;
    Error error = keeper->error;
    int code = keeper->code;
    keeper->under_way = false;

    keeper->comparison_due |= task.made_folder;
    if (code < 0)
        handle_failure(keeper, &task, code);
    else
        handle_success(keeper, &task);
    if (task.kind == TASK_ADD_SNAPSHOT)
        keeper->maintenance_due |= keeper->missing.count == 0 ||
                                   ++keeper->snapshots_added % SNAPSHOTS_BETWEEN_MAINTENANCE == 0;
    start_next_task(keeper);

    if (task.kind == TASK_FORGET)
        keeper->hooks.erased(keeper->hooks.context, code, task.reply.erased, &error);
    if (task.kind != TASK_CHECK_FOLDER)
        keeper->hooks.changed(keeper->hooks.context);
}

/* The job is embedded in the keeper, so there is nothing to free. */
static void keep_job(UNUSED Job *job)
{
}

static int on_tick(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    HistoryKeeper *keeper = context;
    keeper->check_due = true;
    keeper->comparison_due |= ++keeper->ticks % TICKS_BETWEEN_COMPARISONS == 0;
    keeper->ticks_to_wait -= keeper->ticks_to_wait > 0;
    start_next_task(keeper);
    TRY(sd_event_source_set_time_relative(source, TICK_US));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void drop_windows(HistoryKeeper *keeper)
{
    VEC_FOREACH (fd, &keeper->windows)
        closep(fd);
    VEC_DEINIT(&keeper->windows);
}

bool history_keeper_free(HistoryKeeper *keeper)
{
    if (!keeper)
        return true;
    sd_event_source_disable_unref(keeper->tick);
    if (keeper->cancel_fd >= 0)
        eventfd_write(keeper->cancel_fd, 1);
    loop_pool_deinit(&keeper->pool);
    if (keeper->running)
        return false;

    if (keeper->under_way)
        history_task_deinit(&keeper->task);
    drop_windows(keeper);
    VEC_DEINIT(&keeper->missing);
    VEC_DEINIT(&keeper->refused);
    closep(&keeper->cancel_fd);
    free(keeper);
    return true;
}

DEFINE_CLEANUP(HistoryKeeper, history_keeper_free)

int history_keeper_new(HistoryKeeper **out, sd_event *loop, const Folders *folders,
                       HistoryHooks hooks)
{
    CLEANUP(history_keeper_freep) HistoryKeeper *keeper = TRY_ALLOC(malloc(sizeof(*keeper)));
    *keeper = (HistoryKeeper){
        .folders = folders,
        .hooks = hooks,
        .cancel_fd = -1,
        .job = {.run = run_task, .finish = finish_task, .destroy = keep_job},
    };
    keeper->cancel_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    TRY(loop_pool_init(&keeper->pool, loop, "history", 1));
    TRY(sd_event_add_time_relative(loop, &keeper->tick, CLOCK_MONOTONIC, TICK_US, 0, on_tick,
                                   keeper));
    *out = TAKE(keeper);
    return 0;
}

void history_keeper_set_limits(HistoryKeeper *keeper, Retention limits)
{
    keeper->limits = limits;
    keeper->status.is_on = limits.max_bytes > 0;
    if (!keeper->status.is_on)
        drop_windows(keeper);
    keeper->missing.count = keeper->refused.count = 0;
    keeper->comparison_due = true;
    keeper->ticks_to_wait = 0;
    start_next_task(keeper);
}

static int queue_window(HistoryKeeper *keeper, int columns_fd)
{
    if (columns_fd < 0 || keeper->windows.count == WINDOWS_MAX)
        return -ENOBUFS;
    TRY(VEC_RESERVE(&keeper->windows, 1));
    int copy = TRY(SYS(fcntl(columns_fd, F_DUPFD_CLOEXEC, 0)));
    keeper->windows.items[keeper->windows.count++] = copy;
    return 0;
}

void history_keeper_submit(HistoryKeeper *keeper, int columns_fd)
{
    if (keeper->status.is_on && queue_window(keeper, columns_fd) < 0)
        keeper->comparison_due = true;
    start_next_task(keeper);
}

void history_keeper_forget(HistoryKeeper *keeper, Span span)
{
    keeper->to_forget = span;
    start_next_task(keeper);
}

const HistoryStatus *history_keeper_status(const HistoryKeeper *keeper)
{
    return &keeper->status;
}

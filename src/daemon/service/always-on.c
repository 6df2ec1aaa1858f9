#include "daemon/service/always-on.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "daemon/jobs/cpu-meter.h"
#include "daemon/service/budget-keeper.h"
#include "daemon/service/forget.h"
#include "daemon/service/schedule.h"

#define RESUME_RETRY_NS (60 * NS_PER_S) /* when a pause ends but the events do not open */

enum { WAITERS_MAX = 128 }; /* each may stand for a window in the archive's backlog */

/* A deferred request. */
typedef struct Waiter {
    Request *request;
    uint64_t sequence; /* of the snapshot that it waits for, or 0 */
} Waiter;

typedef VEC(Waiter) Waiters;

/* The context of a recording's hooks. */
typedef struct OwnedRecording {
    AlwaysOn *owner;
    Recording *recording;
} OwnedRecording;

struct AlwaysOn {
    sd_event *loop;
    Machine *machine;
    AlwaysOnHooks hooks;
    Archive *archive;
    HistoryKeeper *history;
    Schedule *schedule;
    RecordingOptions options; /* as configured, also while paused */
    bool paused;
    sd_event_source *pause_end;
    Waiters for_start, for_snapshot;
    Forget forget;
    BudgetKeeper budget;

    /*
     * A recording that was replaced has no counters, but stays until its last window is complete.
     */
    VEC(OwnedRecording *) recordings;
    Recording *current;        /* NULL once stopped */
    bool started;              /* the current one samples */
    uint64_t sequence;         /* of the latest window */
    uint64_t window_start_ns;  /* of that one, or a moment before */
    size_t unfinished_windows; /* that one, and those that have ended but are not complete */
    SampleTotals ended;        /* of the recordings that are gone */
    LostSamplesList uncounted; /* kept until a recording has an event to count them under */
};

static void waiters_deinit(Waiters *waiters)
{
    VEC_FOREACH (waiter, waiters)
        request_finish(waiter->request,
                       ERROR(&waiter->request->error, -ESHUTDOWN, "the daemon has stopped"));
    VEC_DEINIT(waiters);
}

static int waiters_reserve(Waiters *waiters, Request *request)
{
    if (waiters->count == WAITERS_MAX)
        return ERROR(&request->error, -EAGAIN, "%d such requests wait already; try again later",
                     WAITERS_MAX);
    return VEC_RESERVE(waiters, 1);
}

/* After waiters_reserve(). */
static int waiters_add(Waiters *waiters, Request *request, uint64_t sequence)
{
    waiters->items[waiters->count++] = (Waiter){request, sequence};
    return REQUEST_DEFERRED;
}

static Request *waiters_take(Waiters *waiters, uint64_t sequence)
{
    VEC_FOREACH (waiter, waiters)
        if (waiter->sequence == sequence) {
            Request *request = waiter->request;
            *waiter = waiters->items[--waiters->count];
            return request;
        }
    return NULL;
}

void sample_totals_add(SampleTotals *totals, Recording *recording)
{
    RecordingStats stats = {0};
    recording_get_stats(recording, &stats);
    for (size_t i = 0; i < ARRAY_LEN(stats.events); i++) {
        totals->samples += stats.events[i].samples;
        totals->lost += stats.events[i].lost;
        totals->throttled += stats.events[i].throttled;
    }
    totals->lost_sideband += stats.lost_sideband;
    totals->user_stacks += stats.user_stacks;
    totals->truncated_stacks += stats.truncated_stacks;
    totals->reduced_samples += stats.reduced_samples;
    totals->spool_failures += stats.spool_failures;
}

static int check_running(const AlwaysOn *always_on, Error *error)
{
    return always_on->current ? 0 : ERROR(error, -ESHUTDOWN, "the daemon is stopping");
}

static void end_if_done(AlwaysOn *always_on)
{
    if (always_on->recordings.count == 0 && archive_is_idle(always_on->archive) &&
        !always_on->forget.request)
        always_on->hooks.ended(always_on->hooks.context, 0);
}

static void count_losses(AlwaysOn *always_on)
{
    Recording *recording = always_on->current;
    if (!recording || event_set_count(recording_event_set(recording)) == 0)
        return;
    VEC_FOREACH (lost, &always_on->uncounted) {
        int r =
            recording_count_as_lost(recording, lost->event, lost->cpu, lost->samples, lost->lost);
        if (r < 0)
            log_warning(r, "cannot count the samples of an abandoned snapshot: %m");
    }
    VEC_DEINIT(&always_on->uncounted);
}

static void on_started(void *context)
{
    const OwnedRecording *owned = context;
    AlwaysOn *always_on = owned->owner;
    if (owned->recording != always_on->current)
        return;
    always_on->started = true;
    count_losses(always_on);
    for (Request *request; (request = waiters_take(&always_on->for_start, 0));)
        request_finish(request, 0);
    always_on->hooks.started(always_on->hooks.context);
}

static int describe_outcome(const AlwaysOn *always_on, const ArchiveOutcome *outcome,
                            Request *request)
{
    if (outcome->code < 0)
        return ERROR(&request->error, outcome->code, "snapshot %" PRIu64 " is not written: %s",
                     outcome->sequence, outcome->text);
    words_append(&request->values, "path=%s/snapshots/%s",
                 archive_folders(always_on->archive)->path, outcome->text);
    words_append(&request->values, "sequence=%" PRIu64, outcome->sequence);
    request->fd = fcntl(outcome->fd, F_DUPFD_CLOEXEC, 0);
    return 0;
}

static void on_tried(void *context, const ArchiveOutcome *outcome)
{
    AlwaysOn *always_on = context;
    Request *request = waiters_take(&always_on->for_snapshot, outcome->sequence);
    if (request)
        request_finish(request, describe_outcome(always_on, outcome, request));
    always_on->hooks.stored(always_on->hooks.context);
    end_if_done(always_on);
}

static void on_written(void *context, int columns_fd)
{
    AlwaysOn *always_on = context;
    history_keeper_submit(always_on->history, columns_fd);
}

static void on_archive_erased(void *context, int code, const Erasure *erasure, const Error *error)
{
    AlwaysOn *always_on = context;
    forget_in_history(&always_on->forget, always_on->history, code, erasure, error);
}

static void on_history_erased(void *context, int code, Span erased, const Error *error)
{
    AlwaysOn *always_on = context;
    forget_finish(&always_on->forget, code, erased, error);
    end_if_done(always_on);
}

static void on_history_changed(void *context)
{
    AlwaysOn *always_on = context;
    always_on->hooks.stored(always_on->hooks.context);
}

static void on_lost(void *context, const LostSamplesList *losses)
{
    AlwaysOn *always_on = context;
    VEC_FOREACH (lost, losses)
        if (lost->samples + lost->lost > 0 && VEC_PUSH(&always_on->uncounted, *lost) < 0)
            log_warning(-ENOMEM, "cannot count the samples of an abandoned snapshot: %m");
    count_losses(always_on);
}

static void remove_recording(AlwaysOn *always_on, OwnedRecording *owned)
{
    VEC_FOREACH (slot, &always_on->recordings)
        if (*slot == owned)
            *slot = always_on->recordings.items[--always_on->recordings.count];
    recording_free(owned->recording);
    free(owned);
}

static void on_window(void *context, uint64_t sequence, int spool_fd, bool last)
{
    OwnedRecording *owned = context;
    AlwaysOn *always_on = owned->owner;
    if (last) {
        sample_totals_add(&always_on->ended, owned->recording);
        remove_recording(always_on, owned);
    }
    if (spool_fd >= 0)
        archive_submit(always_on->archive, sequence, spool_fd);
    else
        on_tried(always_on, &(ArchiveOutcome){sequence, -ENOMEM,
                                              "there was room for it neither on the disk nor in "
                                              "memory, and its samples count as lost",
                                              -1});
    always_on->unfinished_windows--;
    forget_note_window(&always_on->forget, always_on->archive, sequence);
}

static void count_window(AlwaysOn *always_on, uint64_t start_ns)
{
    always_on->sequence++;
    always_on->window_start_ns = start_ns;
    always_on->unfinished_windows++;
}

static int end_window(AlwaysOn *always_on)
{
    uint64_t now_ns = realtime_ns();
    TRY(recording_cut(always_on->current, always_on->sequence + 1));
    count_window(always_on, now_ns);
    return 0;
}

static void on_schedule(void *context)
{
    AlwaysOn *always_on = context;
    int r = always_on->current ? end_window(always_on) : 0;
    if (r < 0)
        log_warning(r, "cannot end the window now, so it runs on: %m");

    /* A suspend restarts all CPUs but one, with no uevent, and that ends their events. */
    machine_refresh(always_on->machine);
}

static void on_budget_level(void *context)
{
    AlwaysOn *always_on = context;
    if (always_on->current)
        recording_set_budget_level(always_on->current, always_on->budget.budget.level);
}

void always_on_catch_up(AlwaysOn *always_on, Job *reader)
{
    if (always_on->current)
        recording_catch_up(always_on->current, reader);
    else
        reader->destroy(reader);
}

static void set_budget(AlwaysOn *always_on, uint64_t limit_ppb)
{
    budget_keeper_configure(&always_on->budget, limit_ppb, recording_event_set(always_on->current));
    on_budget_level(always_on);
}

static int start(AlwaysOn *always_on, const RecordingOptions *options, bool paused, Error *error)
{
    RecordingOptions borrowed = *options;
    borrowed.policy = &policy_always_on;
    if (paused)
        borrowed.events = (TextList){0};

    AUTO_FREE OwnedRecording *owned = calloc(1, sizeof(*owned));
    if (!owned || VEC_RESERVE(&always_on->recordings, 1) < 0)
        return -ENOMEM;
    owned->owner = always_on;
    RecordingPlan plan = {
        .loop = always_on->loop,
        .machine = always_on->machine,
        .options = &borrowed,
        .holder = "the always-on recording",
        .spool_dir_fd = archive_folders(always_on->archive)->spool_fd,
        .sequence = always_on->sequence + 1,
        .hooks = {.started = on_started, .window = on_window, .context = owned},
    };
    uint64_t now_ns = realtime_ns();
    bool was_on = cpu_meter_switch(true);
    int r = recording_new(&owned->recording, &plan, error);
    cpu_meter_switch(was_on);
    TRY(r);
    count_window(always_on, now_ns);
    always_on->current = owned->recording;
    always_on->recordings.items[always_on->recordings.count++] = TAKE(owned);
    set_budget(always_on, always_on->budget.budget.limit_ppb);
    return 0;
}

static void stop(AlwaysOn *always_on)
{
    always_on->started = false;
    if (always_on->current)
        recording_stop(TAKE(always_on->current));
}

/* The old recording stops first, so that no sample is taken twice and its counters are free. */
static int restart(AlwaysOn *always_on, const RecordingOptions *options, bool paused, Error *error)
{
    stop(always_on);
    int r = start(always_on, options, paused, error);
    if (r >= 0)
        return 0;

    Error cause = {0};
    int again = start(always_on, &always_on->options, always_on->paused, &cause);
    if (again < 0)
        always_on->hooks.ended(always_on->hooks.context,
                               log_error(again, "cannot go on: %s", error_text(&cause, again)));
    return r;
}

static bool lists_equal(const TextList *a, const TextList *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = text_equal(a->items[i], b->items[i]);
    return equal;
}

static bool options_equal(const RecordingOptions *a, const RecordingOptions *b)
{
    return lists_equal(&a->events, &b->events) && a->frequency_hz == b->frequency_hz &&
           a->period == b->period && memcmp(&a->cpus, &b->cpus, sizeof(a->cpus)) == 0 &&
           a->call_graph == b->call_graph && a->stack_copy_bytes == b->stack_copy_bytes &&
           a->bytes == b->bytes && a->separate_cpu == b->separate_cpu &&
           a->command_lines == b->command_lines && a->runtimes == b->runtimes &&
           a->waiting_frequency_hz == b->waiting_frequency_hz &&
           a->wait_targets == b->wait_targets && lists_equal(&a->labels, &b->labels) &&
           lists_equal(&a->include, &b->include) && lists_equal(&a->exclude, &b->exclude) &&
           lists_equal(&a->debug_directories, &b->debug_directories) &&
           a->resource_interval_ns == b->resource_interval_ns && a->memory_bytes == b->memory_bytes;
}

int always_on_configure(AlwaysOn *always_on, const Settings *settings, Error *error)
{
    TRY(check_running(always_on, error));
    if (!options_equal(&always_on->options, &settings->recording)) {
        CLEANUP(recording_options_deinit) RecordingOptions options;
        TRY(recording_options_copy(&options, &settings->recording));
        TRY(event_set_check(&options, true, error));
        TRY(restart(always_on, &options, always_on->paused, error));
        recording_options_deinit(&always_on->options);
        always_on->options = TAKE(options);
    }
    set_budget(always_on, settings->cpu_budget_ppb);
    archive_want_columns(always_on->archive, settings->history.max_bytes > 0);
    archive_set_retention(always_on->archive, settings->retention);
    history_keeper_set_limits(always_on->history, settings->history);
    return schedule_set_interval(always_on->schedule, settings->interval_ns);
}

static int end_pause_after(AlwaysOn *always_on, uint64_t span_ns)
{
    uint64_t end_us = (clock_ns(CLOCK_BOOTTIME) + span_ns) / NS_PER_US;
    TRY(sd_event_source_set_time(always_on->pause_end, end_us));
    return sd_event_source_set_enabled(always_on->pause_end,
                                       span_ns > 0 ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

int always_on_pause(AlwaysOn *always_on, uint64_t span_ns, Error *error)
{
    TRY(check_running(always_on, error));
    if (!always_on->paused)
        TRY(restart(always_on, &always_on->options, true, error));
    always_on->paused = true;
    log_info("paused %s%s", span_ns > 0 ? "for " : "until resumed",
             span_ns > 0 ? units_format_span(span_ns).text : "");
    return end_pause_after(always_on, span_ns);
}

int always_on_resume(AlwaysOn *always_on, Error *error)
{
    TRY(check_running(always_on, error));
    if (!always_on->paused)
        return 0;
    TRY(restart(always_on, &always_on->options, false, error));
    always_on->paused = false;
    log_info("resumed");
    return end_pause_after(always_on, 0);
}

static int on_pause_end(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Error error = {0};
    int r = always_on_resume(context, &error);
    if (r >= 0 || r == -ESHUTDOWN)
        return 0;
    log_error(r, "cannot resume, and will try again: %s", error_text(&error, r));
    return end_pause_after(context, RESUME_RETRY_NS);
}

void always_on_stop(AlwaysOn *always_on)
{
    stop(always_on);
    archive_retry_now(always_on->archive);
}

int always_on_await_start(AlwaysOn *always_on, Request *request)
{
    /* The change itself has been made, so a request that cannot wait is answered early. */
    if (always_on->started || waiters_reserve(&always_on->for_start, request) < 0)
        return 0;
    return waiters_add(&always_on->for_start, request, 0);
}

int always_on_snapshot(AlwaysOn *always_on, Request *request)
{
    TRY(check_running(always_on, &request->error));
    TRY(waiters_reserve(&always_on->for_snapshot, request));
    uint64_t sequence = always_on->sequence;
    TRY(end_window(always_on));
    return waiters_add(&always_on->for_snapshot, request, sequence);
}

int always_on_forget(AlwaysOn *always_on, uint64_t interval_ns, Request *request)
{
    Span span;
    TRY(forget_parse(request, interval_ns, &span));
    TRY(check_running(always_on, &request->error));
    if (always_on->forget.request)
        return ERROR(&request->error, -EBUSY, "another span is being erased; try again later");
    if (span.end_ns > always_on->window_start_ns && span.start_ns <= realtime_ns())
        TRY(end_window(always_on));

    always_on->forget =
        (Forget){request, span, always_on->sequence - 1, always_on->unfinished_windows - 1};
    forget_begin(&always_on->forget, always_on->archive);
    return REQUEST_DEFERRED;
}

const Archive *always_on_archive(const AlwaysOn *always_on)
{
    return always_on->archive;
}

void always_on_get_status(AlwaysOn *always_on, AlwaysOnStatus *out)
{
    *out = (AlwaysOnStatus){
        .paused = always_on->paused,
        .next_snapshot_ns = schedule_next_ns(always_on->schedule),
        .totals = always_on->ended,
        .archive = always_on->archive,
        .history = history_keeper_status(always_on->history),
        .budget = &always_on->budget.budget,
    };
    VEC_FOREACH (owned, &always_on->recordings)
        sample_totals_add(&out->totals, (*owned)->recording);

    uint64_t end_us;
    if (sd_event_source_get_enabled(always_on->pause_end, NULL) > 0 &&
        sd_event_source_get_time(always_on->pause_end, &end_us) >= 0)
        out->resume_ns = clock_epoch_ns(CLOCK_BOOTTIME) + end_us * NS_PER_US;

    Recording *recording = always_on->current;
    if (recording) {
        out->event_set = recording_event_set(recording);
        recording_get_stats(recording, &out->recording);
    }
}

void always_on_free(AlwaysOn *always_on)
{
    if (!always_on)
        return;
    waiters_deinit(&always_on->for_start);
    waiters_deinit(&always_on->for_snapshot);
    forget_finish(&always_on->forget, -ESHUTDOWN, (Span){0}, &(Error){"the daemon has stopped"});
    sd_event_source_disable_unref(always_on->pause_end);
    schedule_free(always_on->schedule);
    budget_keeper_deinit(&always_on->budget);
    while (always_on->recordings.count > 0)
        remove_recording(always_on, always_on->recordings.items[0]);
    VEC_DEINIT(&always_on->recordings);
    VEC_DEINIT(&always_on->uncounted);
    if (history_keeper_free(always_on->history))
        archive_free(always_on->archive);
    recording_options_deinit(&always_on->options);
    free(always_on);
}

DEFINE_CLEANUP(AlwaysOn, always_on_free)

static int open_stores(AlwaysOn *always_on, const AlwaysOnPlan *plan, Error *error)
{
    TRY(archive_new(&always_on->archive, plan->loop, plan->folders,
                    (ArchiveHooks){on_tried, on_written, on_archive_erased, on_lost, always_on},
                    error));
    return history_keeper_new(&always_on->history, plan->loop, archive_folders(always_on->archive),
                              (HistoryHooks){on_history_changed, on_history_erased, always_on});
}

int always_on_new(AlwaysOn **out, const AlwaysOnPlan *plan, Error *error)
{
    CLEANUP(always_on_freep) AlwaysOn *always_on = TRY_ALLOC(calloc(1, sizeof(*always_on)));
    *always_on = (AlwaysOn){.loop = plan->loop, .machine = plan->machine, .hooks = plan->hooks};
    TRY(recording_options_copy(&always_on->options, &plan->settings->recording));
    bool was_on = cpu_meter_switch(true);
    int r = open_stores(always_on, plan, error);
    cpu_meter_switch(was_on);
    TRY(r);
    always_on->budget = (BudgetKeeper){plan->machine, on_budget_level, .context = always_on};
    TRY(budget_keeper_start(&always_on->budget, plan->loop, plan->settings->cpu_budget_ppb));
    TRY(schedule_new(&always_on->schedule, plan->loop, &system_clock, on_schedule, always_on));
    TRY(sd_event_add_time(plan->loop, &always_on->pause_end, CLOCK_BOOTTIME, 0, 1, on_pause_end,
                          always_on));
    TRY(end_pause_after(always_on, 0));

    always_on->sequence = archive_last_sequence(always_on->archive);
    TRY(start(always_on, &always_on->options, false, error));
    TRY(always_on_configure(always_on, plan->settings, error));
    *out = TAKE(always_on);
    return 0;
}

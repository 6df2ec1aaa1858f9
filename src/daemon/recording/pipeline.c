#include "daemon/recording/pipeline.h"

#include "daemon/processes/open-job.h"
#include "daemon/recording/losses.h"
#include "daemon/windows/flush.h"

/*
 * The time between rounds. A wake-up costs more than the few samples that it finds. A calm round,
 * `max_pending_ns` and the time between flushes add up to what a crash can lose.
 */
#define SLEEP_URGENT_NS (100 * NS_PER_MS)
#define SLEEP_NEW_FILES_NS (PIPELINE_FLUSH_INTERVAL_NS / 8)
#define SLEEP_BUSY_NS (PIPELINE_FLUSH_INTERVAL_NS / 4)
#define SLEEP_CALM_NS (PIPELINE_FLUSH_INTERVAL_NS / 2)

/*
 * Rounds stay short for this long after a new file or a change in a perf map, as more are likely. A
 * file must be pinned before it is deleted, and the lines of a map are dated by the rounds.
 */
#define NEW_FILES_LINGER_NS (5 * NS_PER_S)

/*
 * A filter by cgroup hides a thread that ends before /proc is read for it. So while such threads
 * start, and for a while after, the rounds are short.
 */
#define SLEEP_FILTERING_NS (10 * NS_PER_MS)
#define FILTERING_LINGER_NS (2 * NS_PER_S)

/* The time between requests for unwind rules, which are sent in batches. */
#define RULES_URGENT_NS (15 * NS_PER_MS)
#define RULES_BATCHED_NS (SLEEP_BUSY_NS / 4 * 3) /* so in each round of a busy machine */

/*
 * Pending samples are urgent beyond this size, or after this share of `max_pending_ns`. Until then,
 * three ordinary rounds can each bring the rules for some more of their frames.
 */
#define PENDING_URGENT_BYTES (2 * MIB)
enum { PENDING_URGENT_PERCENT = 60 };

/* The names that are not urgent are requested at least this often. */
#define ALL_NAMES_INTERVAL_NS (5 * PIPELINE_FLUSH_INTERVAL_NS)
#define READER_WAIT_NS (200 * NS_PER_MS) /* for those names, when the spool is about to be read */

#define SWEEP_INTERVAL_NS NS_PER_S         /* at most */
#define CLOCK_JUMP_NS (20 * NS_PER_MS)     /* less is the noise of reading two clocks */
#define OPENERS_GRACE_NS (200 * NS_PER_MS) /* for the opens under way, at the end */
enum { OPENERS_MAX = 64 };                 /* with this many stalled, new files get no names */

enum { MEMORY_CHECK_RECORDS = 64 }; /* a round's samples alone may exceed a small cap */

int pipeline_init(Pipeline *pipeline, const PipelinePlan *plan)
{
    const RecordingOptions *options = plan->options;
    Processes *processes = &pipeline->processes;
    *pipeline = (Pipeline){
        .plan = *plan,
        .processes = {.files.max_bytes = options->memory_bytes / 2,
                      .stale_ns = plan->clock->monotonic_ns(plan->clock)},
        .scanner = {.processes = processes,
                    .cgroups = &pipeline->cgroups,
                    .root_pid = options->pid,
                    .wants_processes = true},
        .cgroup_tracker = {.scanner = &pipeline->scanner,
                           .clock = plan->clock,
                           .take_reading = cgroup_reading_take_unchecked,
                           .is_exiting = cgroup_thread_is_exiting,
                           .checks_root =
                               filter_names_a_cgroup(&options->include, &options->exclude)},
        .scripts = {.options = options, .processes = processes, .stub = WALK_STUB_CLOSED},
        .passes = {.waiters = {.aggregator = &pipeline->aggregator, .own_pid = getpid()},
                   .windows = &pipeline->windows},
    };
    aggregator_init(&pipeline->aggregator, options, &pipeline->cgroup_tracker, &pipeline->stats);
    pipeline->aggregator.recent = &pipeline->windows.recent;
    pipeline->aggregator.lineage = &pipeline->lineage;
    TRY(mailbox_new(&pipeline->mailbox));
    TRY(script_sampler_init(&pipeline->scripts, pipeline->mailbox));
    pipeline->passes.plans = pipeline->scripts.plans;
    TRY(lineage_tracker_init(&pipeline->lineage, options, processes, plan->clock,
                             pipeline->mailbox));
    TRY(pool_new(&pipeline->openers, "open", OPENERS_MAX, pipeline->mailbox));
    pipeline->scanner.pool = pipeline->openers;
    TRY(symbolizer_client_init(&pipeline->symbolizers, &processes->files,
                               &options->debug_directories, pipeline->mailbox));
    TRY(symbolizer_use_cache(pipeline->symbolizers.names.symbolizer, options->cache_folder, true));
    TRY(symbolizer_use_cache(pipeline->symbolizers.rules.symbolizer, options->cache_folder, false));
    pipeline->runtimes = (RuntimeTracker){
        .options = options,
        .processes = processes,
        .stats = &pipeline->stats.runtimes,
        .sampler = &pipeline->scripts,
        .recognition = {.options = options, .symbolizers = &pipeline->symbolizers}};

    WindowQueuePlan windows = {.options = options,
                               .header = plan->header,
                               .files = &processes->files,
                               .symbolizers = &pipeline->symbolizers,
                               .lineage = &pipeline->lineage,
                               .stats = &pipeline->stats,
                               .spool_dir_fd = plan->spool_dir_fd};
    TRY(window_queue_init(&pipeline->windows, &windows, pipeline->mailbox));
    pipeline->resources = (ResourceMonitor){&pipeline->windows, .processes = processes};
    return resource_monitor_start(&pipeline->resources, pipeline->mailbox);
}

void pipeline_deinit(Pipeline *pipeline)
{
    VEC_FOREACH (ring, &pipeline->rings)
        ring_free(*ring);
    VEC_DEINIT(&pipeline->rings);
    pool_free(pipeline->openers, OPENERS_GRACE_NS);
    resource_monitor_deinit(&pipeline->resources);
    symbolizer_client_deinit(&pipeline->symbolizers);
    runtime_tracker_deinit(&pipeline->runtimes);
    aggregator_deinit(&pipeline->aggregator);
    passes_deinit(&pipeline->passes);
    script_sampler_deinit(&pipeline->scripts);
    job_queue_destroy_all(&pipeline->readers);
    window_queue_deinit(&pipeline->windows);
    lineage_tracker_deinit(&pipeline->lineage);
    mailbox_free(pipeline->mailbox);
    cgroup_tracker_deinit(&pipeline->cgroup_tracker);
    proc_scanner_deinit(&pipeline->scanner);
    cgroups_deinit(&pipeline->cgroups);
    processes_deinit(&pipeline->processes);
}

void pipeline_skip_scan(Pipeline *pipeline)
{
    pipeline->scanner.wants_processes = false;
    pipeline->has_scanned = true;
}

/* Side-band records up to this instant may be missing, so any process may have changed. */
static void mark_processes_stale(Pipeline *pipeline)
{
    const Clock *clock = pipeline->plan.clock;
    processes_mark_stale(&pipeline->processes, clock->monotonic_ns(clock));
    pipeline->scanner.wants_processes = true;
}

int pipeline_add_ring(Pipeline *pipeline, Ring *ring)
{
    TRY(VEC_RESERVE(&pipeline->rings, 1));
    if (ring->label.event != RING_SIDEBAND)
        ring->position = TRY(window_queue_add_ring(&pipeline->windows, ring->label));
    else if (pipeline->has_scanned)
        mark_processes_stale(pipeline); /* its CPU came online before the ring was there */

    VEC_FOREACH (known, &pipeline->rings)
        (*known)->replaced |=
            (*known)->label.event == ring->label.event && (*known)->label.cpu == ring->label.cpu;
    return VEC_PUSH(&pipeline->rings, ring);
}

Ring *pipeline_remove_ring(Pipeline *pipeline, bool all)
{
    VEC_FOREACH (slot, &pipeline->rings) {
        Ring *ring = *slot;
        if (all || (ring->replaced && ring->tail == ring->head)) {
            *slot = pipeline->rings.items[--pipeline->rings.count];
            return ring;
        }
    }
    return NULL;
}

/* Draining the rings */

static void handle_sample(Pipeline *pipeline, Ring *ring, const struct perf_event_header *record)
{
    Window *window = pipeline->windows.open;
    Sample sample;
    if (!window || ring->label.event == RING_SIDEBAND ||
        record_decode_sample(record, &ring->layout, &sample) < 0) {
        ring->unreadable++;
        return;
    }
    sample.script = walk_records_find(&pipeline->scripts.records, ring);
    ring_weigh_sample(ring, &sample);
    losses_note_sample(ring, &sample);
    aggregator_add(&pipeline->aggregator, window, ring->position, &sample);
}

static void count_lost_samples(Pipeline *pipeline, Ring *ring, uint64_t lost, uint64_t until_ns)
{
    losses_count_lost(ring, pipeline->windows.open, lost, until_ns);
    pipeline->stats.events[ring->label.event].lost += lost;
}

static void handle_sideband(Pipeline *pipeline, Ring *ring, const struct perf_event_header *record)
{
    Window *window = pipeline->windows.open;
    SidebandRecord sideband;
    if (record_decode_sideband(record, &sideband) < 0) {
        ring->unreadable++;
        return;
    }

    bool is_sampling = window && ring->label.event != RING_SIDEBAND;
    switch (sideband.kind) {
    case SIDEBAND_NONE:
        break;
    case SIDEBAND_LOST:
        ring->lost_by_records += sideband.number;
        if (is_sampling)
            count_lost_samples(pipeline, ring, ring_take_known_lost(ring), sideband.time_ns);
        break;
    case SIDEBAND_THROTTLE:
        if (is_sampling) {
            losses_start_throttling(ring, window, sideband.time_ns);
            pipeline->stats.events[ring->label.event].throttled++;
        }
        break;
    case SIDEBAND_UNTHROTTLE:
        if (is_sampling)
            losses_end_throttling(ring, window, sideband.time_ns);
        break;
    case SIDEBAND_CGROUP:
        if (pipeline->cgroups.record_paths_are_valid)
            cgroups_add(&pipeline->cgroups, sideband.number, sideband.name);
        break;
    default:
        pipeline->saw_sideband |= sideband.pid > 0; /* others are of another pid namespace */
        lineage_tracker_catch_up(&pipeline->lineage, sideband.time_ns);
        processes_apply(&pipeline->processes, &sideband);
        script_sampler_follow(&pipeline->scripts, &sideband);
        runtime_tracker_follow(&pipeline->runtimes, &sideband);
        if (sideband.kind == SIDEBAND_MMAP)
            lineage_tracker_note_mapping(&pipeline->lineage, sideband.pid);
        if (window && (sideband.kind == SIDEBAND_COMM || sideband.kind == SIDEBAND_MMAP))
            aggregator_update_thread(&pipeline->aggregator, window, sideband.pid, sideband.tid);
    }
}

/* Detail is given up early, as the pending samples and growing tables need the rest of the cap. */
static void apply_memory_cap(Pipeline *pipeline)
{
    size_t cap_bytes = pipeline->plan.options->memory_bytes;
    size_t bytes = processes_bytes(&pipeline->processes) + window_queue_bytes(&pipeline->windows) +
                   pipeline->passes.waiters.bytes;
    pipeline->stats.memory_bytes = bytes + pipeline->aggregator.pending.bytes;
    pipeline->aggregator.reduction = bytes > cap_bytes / 4 * 3 ? REDUCED_DETAIL
                                     : bytes > cap_bytes / 2   ? REDUCED_STACKS
                                                               : REDUCED_NOTHING;
    pipeline->aggregator.is_full = bytes > cap_bytes / 8 * 7;

    size_t limit_bytes = cap_bytes / 16 * 15; /* the rest is for the processes that start */
    window_queue_limit_names(&pipeline->windows,
                             limit_bytes - MIN(limit_bytes, pipeline->stats.memory_bytes));
}

static void read_records(Pipeline *pipeline)
{
    RingMerge *merge = &pipeline->merge;
    ring_merge_init(merge, pipeline->rings.items, pipeline->rings.count, pipeline->now_ns);
    script_sampler_drain(&pipeline->scripts, pipeline->now_ns);
    uint64_t next_pass_ns = 0, records = 0;
    Ring *ring;
    for (const struct perf_event_header *record; (record = ring_merge_next(merge, &ring));) {
        if (++records % MEMORY_CHECK_RECORDS == 0)
            apply_memory_cap(pipeline);
        if (next_pass_ns <= ring->next_ns)
            next_pass_ns = passes_read(&pipeline->passes, ring->next_ns);
        if (record->type == PERF_RECORD_SAMPLE)
            handle_sample(pipeline, ring, record);
        else
            handle_sideband(pipeline, ring, record);

        /*
         * The kernel reports a loss only afterwards, too late for the samples in between. So after
         * the last record of a side-band ring that was full, assume one.
         */
        if (ring->label.event == RING_SIDEBAND && ring->was_full &&
            ring->tail + record->size == ring->head) {
            pipeline->lost_sideband = true;
            mark_processes_stale(pipeline);
        }
    }
    passes_read(&pipeline->passes, pipeline->now_ns);
}

static void count_losses(Pipeline *pipeline, Ring *ring)
{
    if (ring->label.event == RING_SIDEBAND) {
        uint64_t lost = ring_take_lost(ring);
        pipeline->stats.lost_sideband += lost;
        pipeline->lost_sideband |= lost > 0;
    } else if (pipeline->windows.open) {
        count_lost_samples(pipeline, ring, ring_take_lost(ring), pipeline->now_ns);
    }
}

static void read_clock(Pipeline *pipeline)
{
    const Clock *clock = pipeline->plan.clock;
    uint64_t epoch_ns = clock->epoch_ns(clock);
    pipeline->now_ns = pipeline->processes.files.now_ns = clock->monotonic_ns(clock);

    /* Noise is ignored, so that windows meet exactly unless the wall clock was set. */
    uint64_t *known_ns = &pipeline->processes.epoch_ns;
    if (epoch_ns - *known_ns + CLOCK_JUMP_NS > 2 * CLOCK_JUMP_NS)
        *known_ns = epoch_ns;
}

void pipeline_drain(Pipeline *pipeline)
{
    read_clock(pipeline);
    apply_memory_cap(pipeline);

    pipeline->saw_sideband = pipeline->lost_sideband = false;
    lineage_tracker_drain(&pipeline->lineage);
    read_records(pipeline);
    pipeline->stats.detached = pipeline->processes.detached;
    VEC_FOREACH (ring, &pipeline->rings)
        count_losses(pipeline, *ring);
    if (pipeline->lost_sideband)
        mark_processes_stale(pipeline);

    pipeline->scan_applied = proc_scanner_advance(&pipeline->scanner, pipeline->now_ns);
    pipeline->has_scanned |= pipeline->scan_applied;
    pipeline->learnt_cgroups = cgroup_tracker_apply(&pipeline->cgroup_tracker);
    pipeline->learnt_cgroups |= TAKE(pipeline->scanner.walked_cgroups);
    lineage_tracker_apply(&pipeline->lineage, pipeline->now_ns);
}

/* After the rings are drained */

/* Whether a client, an ended window or the pending samples cannot wait for batched work. */
static bool is_urgent(const Pipeline *pipeline)
{
    const RecordingPolicy *policy = pipeline->plan.options->policy;
    const PendingSamples *pending = &pipeline->aggregator.pending;
    uint64_t waited_ns = pending->oldest ? pipeline->now_ns - pending->oldest->since_ns : 0;
    return !policy->batches_wakeups || window_queue_has_ended_windows(&pipeline->windows) ||
           waited_ns > policy->max_pending_ns / 100 * PENDING_URGENT_PERCENT ||
           pending->bytes > PENDING_URGENT_BYTES;
}

static void request_rules(Pipeline *pipeline)
{
    bool urgent = is_urgent(pipeline);
    uint64_t interval_ns = urgent ? RULES_URGENT_NS : RULES_BATCHED_NS;
    if (pipeline->symbolizers.rules.requests > 0 || !pipeline->aggregator.pending.oldest ||
        pipeline->now_ns - pipeline->rules_requested_ns < interval_ns)
        return;
    pipeline->rules_requested_ns = pipeline->now_ns;
    for (Window *window = pipeline->windows.oldest; window; window = window->newer)
        symbolizer_client_ask_rules(&pipeline->symbolizers, window->offsets, !urgent);
}

static void open_wanted_files(Pipeline *pipeline, bool quiet)
{
    const RecordingOptions *options = pipeline->plan.options;
    bool awaits_runtimes = options->runtimes != 0 && !options->policy->batches_wakeups;
    Files *files = &pipeline->processes.files;
    if (TAKE(files->has_jit_changed) || files->wanted.count > 0)
        pipeline->new_files_until_ns = pipeline->now_ns + NEW_FILES_LINGER_NS;
    processes_open_wanted_files(&pipeline->processes, pipeline->openers, quiet && !awaits_runtimes);
    pipeline->opens_are_queued = pool_tend(pipeline->openers);
}

static bool filter_needs_readings(const Pipeline *pipeline)
{
    const RecordingOptions *options = pipeline->plan.options;
    return pipeline->cgroup_tracker.new_task_ns != 0 &&
           filter_names_a_cgroup(&options->include, &options->exclude);
}

static uint64_t sleep_for_samples_ns(const Pipeline *pipeline)
{
    bool filtering = filter_needs_readings(pipeline);
    if (filtering && pipeline->now_ns < pipeline->cgroup_tracker.new_task_ns + FILTERING_LINGER_NS)
        return SLEEP_FILTERING_NS;
    bool has_pending = pipeline->aggregator.pending.oldest;
    if (is_urgent(pipeline) && has_pending && pipeline->symbolizers.rules.requests == 0)
        return RULES_URGENT_NS;
    if (pipeline->opens_are_queued)
        return POOL_STALL_NS;
    if (is_urgent(pipeline) || pipeline->scanner.wants_processes || filtering)
        return SLEEP_URGENT_NS;
    bool is_busy = pipeline->saw_sideband || has_pending;
    if (pipeline->now_ns < pipeline->new_files_until_ns)
        return is_busy ? SLEEP_NEW_FILES_NS : SLEEP_BUSY_NS;
    return is_busy ? SLEEP_BUSY_NS : SLEEP_CALM_NS;
}

/* Whether a task must be done in this round, as the next one may come too late for it. */
static bool is_last_round_before(const Pipeline *pipeline, uint64_t deadline_ns)
{
    return MAX(pipeline->next_round_ns, pipeline->now_ns + SLEEP_URGENT_NS) >= deadline_ns;
}

static void request_all_names(Pipeline *pipeline, bool quiet)
{
    symbolizer_client_ask_names(&pipeline->symbolizers, pipeline->windows.open->offsets, quiet);
    pipeline->next_all_names_ns = pipeline->now_ns + ALL_NAMES_INTERVAL_NS;
    pipeline->has_requested_names = true;
}

static void request_names(Pipeline *pipeline)
{
    if (!pipeline->plan.options->policy->batches_wakeups ||
        pipeline->now_ns + PIPELINE_FLUSH_INTERVAL_NS / 2 >= pipeline->next_all_names_ns)
        request_all_names(pipeline, true);
    else
        symbolizer_client_ask_urgent_names(&pipeline->symbolizers, pipeline->windows.open->offsets);
    pipeline->has_requested_names = true;
}

static void release_readers(Pipeline *pipeline)
{
    if (pipeline->readers.first)
        pool_submit_all(pipeline->windows.spool_pool, &pipeline->readers);
}

void pipeline_catch_up(Pipeline *pipeline, Job *reader)
{
    job_queue_push(&pipeline->readers, reader);
    uint64_t postponed_ns = pipeline->symbolizers.postponed_ns;
    if (!pipeline->windows.open || postponed_ns == 0 ||
        postponed_ns + ALL_NAMES_INTERVAL_NS < pipeline->now_ns) {
        release_readers(pipeline);
        return;
    }
    request_all_names(pipeline, false);
    if (reader == pipeline->readers.first)
        pipeline->next_flush_ns = pipeline->now_ns + READER_WAIT_NS;
}

static void flush_if_due(Pipeline *pipeline)
{
    Window *window = pipeline->windows.open;
    if (!window) {
        release_readers(pipeline);
        return;
    }
    if (!pipeline->has_requested_names && is_last_round_before(pipeline, pipeline->next_flush_ns))
        request_names(pipeline);
    bool is_awaited = pipeline->readers.first && pipeline->symbolizers.names.requests == 0;
    if (pipeline->now_ns < pipeline->next_flush_ns && !is_awaited)
        return;

    const PendingSample *oldest = pipeline->aggregator.pending.oldest;
    window->oldest_pending_ns = oldest ? oldest->attributed.sample.time_ns : 0;
    window_queue_flush(&pipeline->windows, pipeline->now_ns);
    pipeline->next_flush_ns = pipeline->now_ns + PIPELINE_FLUSH_INTERVAL_NS;
    pipeline->has_requested_names = false;
    release_readers(pipeline);
}

/* Frees the processes that have ended and the files that nothing maps. */
static void sweep_if_due(Pipeline *pipeline)
{
    if (!is_last_round_before(pipeline, pipeline->next_sweep_ns))
        return;
    pipeline->next_sweep_ns = pipeline->now_ns + SWEEP_INTERVAL_NS;
    if (!proc_scanner_is_busy(&pipeline->scanner))
        processes_sweep(&pipeline->processes);
    pending_trim(&pipeline->aggregator.pending, pipeline->now_ns);
    script_sampler_sweep(&pipeline->scripts);
    symbolizer_client_sweep_files(&pipeline->symbolizers);
}

/* Only a living process has the names of its scripts, so they cannot wait for the next flush. */
static void request_script_names(Pipeline *pipeline)
{
    for (Window *window = pipeline->windows.oldest; window; window = window->newer)
        symbolizer_client_ask_scripts(&pipeline->symbolizers, window->offsets,
                                      pipeline->plan.options->policy->batches_wakeups);
}

static void note_runtimes(Pipeline *pipeline)
{
    for (Window *window = pipeline->windows.oldest; window; window = window->newer)
        window->runtimes = script_sampler_languages(&pipeline->scripts);
}

void pipeline_advance(Pipeline *pipeline)
{
    runtime_tracker_advance(&pipeline->runtimes, pipeline->scan_applied);
    bool may_resolve = TAKE(pipeline->symbolizers.rules.answered) || pipeline->scan_applied ||
                       pipeline->learnt_cgroups;
    aggregator_retry(&pipeline->aggregator, pipeline->now_ns, may_resolve);
    request_script_names(pipeline);
    request_rules(pipeline);

    bool quiet = !pipeline->aggregator.pending.oldest || !is_urgent(pipeline);
    cgroup_tracker_submit(&pipeline->cgroup_tracker, quiet);
    lineage_tracker_submit(&pipeline->lineage, !window_queue_has_ended_windows(&pipeline->windows));
    open_wanted_files(pipeline, quiet);
    pipeline->next_round_ns = pipeline->now_ns + sleep_for_samples_ns(pipeline);

    resource_monitor_advance(&pipeline->resources, pipeline->now_ns);
    note_runtimes(pipeline);
    flush_if_due(pipeline);
    window_queue_advance(&pipeline->windows, pipeline->now_ns);
    sweep_if_due(pipeline);
    symbolizer_client_close_files(&pipeline->symbolizers);
    pipeline->stats.last_round_ns = pipeline->now_ns;
}

uint64_t pipeline_sleep_ns(const Pipeline *pipeline)
{
    uint64_t samples_ns = sleep_for_samples_ns(pipeline);
    if (pipeline->windows.open)
        samples_ns = MIN(samples_ns, pipeline->next_flush_ns - pipeline->now_ns);
    uint64_t resources_ns = resource_monitor_sleep_ns(&pipeline->resources, pipeline->now_ns);
    uint64_t runtimes_ns = runtime_tracker_sleep_ns(&pipeline->runtimes);
    return MIN(MIN(samples_ns, resources_ns), runtimes_ns);
}

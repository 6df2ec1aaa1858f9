#include "daemon/windows/window-queue.h"

#include <inttypes.h>
#include <malloc.h>

#include "common/base/log.h"
#include "daemon/windows/window-symbols.h"

#define SPOOL_GRACE_NS NS_PER_S /* for the write under way, when the queue is freed */

/* How long an ended window waits for readings of /proc and for users' names. */
#define LINEAGE_TIMEOUT_NS NS_PER_S

/* An OffsetTable above this size is replaced once a window uses less than a quarter of it. */
#define TABLE_TRIM_BYTES (8 * MIB)
/* Any table is replaced at this age, so that a newly installed debug file takes effect. */
#define TABLE_MAX_AGE_NS (NS_PER_S * 60 * 15)

enum { JIT_RETRY_CHUNKS = 8 }; /* JIT code often never gets names, so it is retried less often */

int window_queue_init(WindowQueue *queue, const WindowQueuePlan *plan, Mailbox *mailbox)
{
    *queue = (WindowQueue){.plan = *plan};
    return pool_new(&queue->spool_pool, "spool", 1, mailbox);
}

static void drop_oldest(WindowQueue *queue)
{
    Window *window = queue->oldest;
    queue->oldest = window->newer;
    window_free(window);
}

void window_queue_deinit(WindowQueue *queue)
{
    pool_free(queue->spool_pool, SPOOL_GRACE_NS);
    while (queue->oldest)
        drop_oldest(queue);
    VEC_DEINIT(&queue->rings);
    recent_deinit(&queue->recent);
}

size_t window_queue_bytes(const WindowQueue *queue)
{
    size_t bytes = 0;
    for (const Window *window = queue->oldest; window; window = window->newer) {
        bytes += window_bytes(window);
        if (!window->newer || window->newer->offsets != window->offsets)
            bytes += offset_table_bytes(window->offsets);
    }
    return bytes;
}

/*
 * A catalog that grows to `max` takes `max - held` more, up to `max - flushed` in the spool, and
 * `max / 2` if its last name enlarges an array. Together these are to fit in `spare_bytes`.
 */
void window_queue_limit_names(WindowQueue *queue, size_t spare_bytes)
{
    for (Window *window = queue->oldest; window; window = window->newer) {
        OffsetTable *table = window->offsets;
        size_t held_bytes = catalog_bytes(&table->catalog);
        table->catalog_max_bytes =
            (spare_bytes + held_bytes + table->catalog_flushed_bytes) / 5 * 2;
    }
}

int window_queue_add_ring(WindowQueue *queue, RingLabel label)
{
    VEC_FOREACH (known, &queue->rings)
        if (known->event == label.event && known->cpu == label.cpu) {
            *known = label;
            return (int)(known - queue->rings.items);
        }

    TRY(VEC_RESERVE(&queue->rings, 1));
    if (queue->open)
        TRY(VEC_PUSH(&queue->open->rings, (RingCounts){.label = label}));
    queue->rings.items[queue->rings.count] = label;
    return (int)queue->rings.count++;
}

void window_queue_stop(WindowQueue *queue, uint64_t now_ns)
{
    Window *window = TAKE(queue->open);
    if (window) {
        window->end_ns = now_ns;
        window->phase = WINDOW_AWAITS_SAMPLES;
    }
}

/* An ended window can still lose the lines of its names, and the callers of its pending samples. */
static BudgetLevel highest_level_to_affect(const Window *window)
{
    if (window->phase == WINDOW_OPEN)
        return BUDGET_LEVEL_MAX;
    return window->pending_samples > 0 ? BUDGET_NO_CALLERS : BUDGET_NO_LINES;
}

void window_queue_set_budget_level(WindowQueue *queue, BudgetLevel level)
{
    queue->budget_level = level;
    for (Window *window = queue->oldest; window; window = window->newer)
        window->budget_level =
            MAX(window->budget_level, MIN(level, highest_level_to_affect(window)));
}

static bool table_is_within_cap(const WindowQueue *queue)
{
    return offset_table_bytes(queue->open->offsets) < queue->plan.options->memory_bytes / 4;
}

static bool can_keep_table(const WindowQueue *queue, uint64_t now_ns)
{
    const Window *window = queue->open;
    if (!window || window->offsets->has_refused || now_ns - queue->table_made_ns > TABLE_MAX_AGE_NS)
        return false;
    if (window->budget_level >= BUDGET_NO_LINES && queue->budget_level < BUDGET_NO_LINES)
        return false; /* its names may lack their lines */
    size_t bytes = offset_table_bytes(window->offsets);
    bool mostly_unused = window->used_offsets.count < window->offsets->all.count / 4;
    return table_is_within_cap(queue) && (bytes < TABLE_TRIM_BYTES || !mostly_unused);
}

/* Without its rules every sample would be pending again. Names may be outdated, so none is kept. */
static void keep_used_rules(const WindowQueue *queue, OffsetTable *table)
{
    const Window *window = queue->open;
    if (!window || !table_is_within_cap(queue))
        return;
    VEC_FOREACH (id, &window->used_offsets) {
        const File *file = files_get(queue->plan.files, window->offsets->all.items[*id].key.file);
        if (file && !file_is_of_one_process(file) &&
            offset_table_copy_rule(table, window->offsets, *id) < 0)
            return;
    }
}

int window_queue_cut(WindowQueue *queue, uint64_t sequence, uint64_t now_ns, uint64_t epoch_ns)
{
    CLEANUP(offset_table_unrefp) OffsetTable *table = NULL;
    if (can_keep_table(queue, now_ns)) {
        table = offset_table_ref(queue->open->offsets);
    } else {
        TRY(offset_table_new(&table));
        keep_used_rules(queue, table);
        queue->table_made_ns = now_ns;
    }

    CLEANUP(window_freep) Window *window = NULL;
    WindowPlan plan = {.id = ++queue->last_id,
                       .sequence = sequence,
                       .start_ns = now_ns,
                       .epoch_ns = epoch_ns,
                       .offsets = table,
                       .spool_dir_fd = queue->plan.spool_dir_fd};
    TRY(window_new(&window, &plan));
    window->budget_level = queue->budget_level;
    TRY(window_define_source(window, queue->plan.header));
    if (queue->plan.stats->waiting.frequency_hz > 0)
        TRY(window_define_waiting(window, queue->plan.stats->waiting.frequency_hz));
    VEC_FOREACH (label, &queue->rings)
        TRY(VEC_PUSH(&window->rings, (RingCounts){.label = *label}));

    *(queue->open ? &queue->open->newer : &queue->oldest) = window;
    window_queue_stop(queue, now_ns);
    queue->open = TAKE(window);
    return 0;
}

void window_queue_count_as_lost(WindowQueue *queue, uint32_t event, uint32_t cpu, uint64_t samples,
                                uint64_t lost)
{
    if (!queue->open || queue->open->rings.count == 0)
        return;
    if (event == RECORDING_EVENT_WAITING) {
        window_lose_waits(queue->open, SECOND_UNKNOWN, (Count){.samples = samples + lost});
        return;
    }
    RingCounts *nearest = queue->open->rings.items;
    VEC_FOREACH (ring, &queue->open->rings)
        if (ring->label.event == (int)event &&
            (ring->label.cpu == (int)cpu || nearest->label.event != (int)event))
            nearest = ring;
    nearest->lost += samples + lost;
    /* They are of another window's time, so they add no weight to this one's. */
    LossKey key = {.event = (uint32_t)nearest->label.event, .second = SECOND_UNKNOWN};
    window_add_loss(queue->open, &(Loss){key, .samples = samples + lost});
    queue->plan.stats->events[nearest->label.event].lost += samples;
}

/* Asks again for the missing names. Scripts and a living process's JIT code need `with_jit`. */
static void retry_names(Window *window, const Files *files, bool with_jit)
{
    VEC_FOREACH (id, &window->spooled.unnamed) {
        const File *file = files_get(files, window->offsets->all.items[*id].key.file);
        if (file && files_is_available(files, file) &&
            (with_jit || !file_is_of_one_process(file) ||
             (file->kind == FILE_JIT && file->references == 0)))
            offset_table_want_name(window->offsets, *id);
    }
}

static bool awaits_names(const Window *window)
{
    VEC_FOREACH (id, &window->spooled.unnamed)
        if (window->offsets->all.items[*id].name_requested)
            return true;
    return false;
}

static void request_code(WindowQueue *queue, Window *window)
{
    const RecordingOptions *options = queue->plan.options;
    if (queue->budget_level >= BUDGET_NO_LINES)
        return;
    if (window->reduction == REDUCED_NOTHING || options->bytes == BYTES_HOT)
        window_want_hot_code(window, options->bytes);
    bool quiet = options->policy->batches_wakeups && window->phase == WINDOW_OPEN;
    symbolizer_client_ask_code(queue->plan.symbolizers, window->offsets, quiet);
}

static int flush(WindowQueue *queue, Window *window, uint64_t until_ns, bool last)
{
    if (window->offsets->has_refused)
        window->reduction = REDUCED_DETAIL;
    window->offsets->catalog_flushed_bytes = catalog_bytes(&window->offsets->catalog);
    window_lineage_write(&window->lineage, queue->plan.lineage, &window->definitions);
    return window_flush(window, queue->plan.files, queue->spool_pool, until_ns, last);
}

void window_queue_flush(WindowQueue *queue, uint64_t now_ns)
{
    Window *window = queue->open;
    const Files *files = queue->plan.files;
    if (!window || flush(queue, window, now_ns, false) < 0)
        return;
    recent_update(&queue->recent, files, NULL, now_ns, queue->plan.stats);
    queue->plan.stats->unread = queue->plan.symbolizers->unread;
    retry_names(window, files, window->spooled.chunks % JIT_RETRY_CHUNKS == 0);
    queue->plan.symbolizers->names.answered = false;
    request_code(queue, window);
    if (!queue->has_finished_one)
        window_count_unnamed(window, files, queue->plan.stats);
}

/* Returns true if the window is done with its phase. */
static bool finish_phase(WindowQueue *queue, Window *window, uint64_t now_ns)
{
    const Files *files = queue->plan.files;
    bool timed_out = now_ns - window->end_ns >= WINDOW_SYMBOLS_TIMEOUT_NS;
    switch (window->phase) {
    case WINDOW_AWAITS_SAMPLES:
        symbolizer_client_ask_names(queue->plan.symbolizers, window->offsets, false);
        if (window->pending_samples > 0 || flush(queue, window, window->end_ns, false) < 0)
            return false;
        retry_names(window, files, true);
        return true;
    case WINDOW_AWAITS_NAMES:
        symbolizer_client_ask_names(queue->plan.symbolizers, window->offsets, false);
        if (awaits_names(window) && !timed_out)
            return false;
        if (awaits_names(window))
            log_warning(0,
                        "snapshot %" PRIu64 " lacks some names, as the symbolizer has fallen "
                        "behind; the machine may be overloaded",
                        window->sequence);
        request_code(queue, window);
        return true;
    case WINDOW_AWAITS_CODE:
        if ((window->offsets->code_requests > 0 && !timed_out) || window->awaits_usage ||
            (lineage_tracker_is_busy(queue->plan.lineage) &&
             now_ns - window->end_ns < LINEAGE_TIMEOUT_NS))
            return false;
        window_count_unnamed(window, files, queue->plan.stats);
        recent_update(&queue->recent, files, window, now_ns, queue->plan.stats);
        queue->plan.stats->unread = queue->plan.symbolizers->unread;
        return flush(queue, window, window->end_ns, true) == 0;
    default:
        return false;
    }
}

void window_queue_advance(WindowQueue *queue, uint64_t now_ns)
{
    /* Code must be read before its file is closed, so it cannot wait for the next flush. */
    RequestQueue *names = &queue->plan.symbolizers->names;
    if (names->requests == 0 && TAKE(names->answered) && queue->open)
        request_code(queue, queue->open);

    for (Window *window = queue->oldest; window != queue->open; window = window->newer)
        while (finish_phase(queue, window, now_ns))
            window->phase++;
    pool_tend(queue->spool_pool);
}

/* Returns the whole spool, -1 if it could not be kept, or -EAGAIN while it is being written. */
static int take_spool(WindowQueue *queue, Window *window, uint64_t now_ns)
{
    if (spool_file_is_closed(window->file)) {
        queue->plan.stats->spool_failures += spool_file_write_failed(window->file);
        return take_fd(spool_file_fd(window->file));
    }
    if (window->pending_samples > 0 || now_ns - window->end_ns < WINDOW_DISK_TIMEOUT_NS)
        return -EAGAIN;

    log_error(0,
              "the disk has not taken the spool of snapshot %" PRIu64 " in %" PRIu64
              " s; its samples count as lost",
              window->sequence, WINDOW_DISK_TIMEOUT_NS / NS_PER_S);
    spool_file_abandon(window->file, queue->spool_pool);
    queue->plan.stats->spool_failures++;
    return -1;
}

bool window_queue_pop(WindowQueue *queue, uint64_t now_ns, FinishedWindow *out)
{
    Window *window = queue->oldest;
    int spool_fd = window == queue->open ? -EAGAIN : take_spool(queue, window, now_ns);
    if (spool_fd == -EAGAIN)
        return false;
    if (spool_fd < 0) {
        VEC_FOREACH (ring, &window->rings)
            window_queue_count_as_lost(queue, ring->label.event, ring->label.cpu,
                                       ring->flushed_samples + ring->samples,
                                       ring->flushed_lost + ring->lost);
        window_queue_count_as_lost(queue, RECORDING_EVENT_WAITING, 0, window->wait_samples, 0);
    }

    /* A window that is given up early may still have samples in `recent`, which point to it. */
    if (window->phase < WINDOW_AWAITS_DISK)
        recent_update(&queue->recent, queue->plan.files, window, now_ns, queue->plan.stats);

    *out = (FinishedWindow){window->sequence, spool_fd, .last = !window->newer};
    queue->has_finished_one = true;
    drop_oldest(queue);
    malloc_trim(0);
    return true;
}

#include "daemon/recording/aggregator.h"

#include "daemon/stacks/script-frames.h"
#include "daemon/windows/flush.h"

#define PENDING_MAX_BYTES (32 * MIB) /* or a quarter of the memory cap, if that is less */

/* No real process or thread gets an id this high. */
#define EXCLUDED_ID ((uint64_t)INT64_MAX)
#define OVERFLOW_ID (EXCLUDED_ID - 1)

static void placeholder_init(Placeholder *placeholder, uint64_t id, const char *name)
{
    placeholder->image.id = placeholder->task.id = id;
    image_rename_task(&placeholder->image, &placeholder->task, name, 0);
}

void aggregator_init(Aggregator *aggregator, const RecordingOptions *options,
                     CgroupTracker *cgroups, RecordingStats *stats)
{
    ProcScanner *scanner = cgroups->scanner;
    *aggregator = (Aggregator){
        .options = options,
        .processes = scanner->processes,
        .scanner = scanner,
        .cgroups = cgroups,
        .stats = stats,
        .pending = {scanner->processes,
                    .max_bytes = MIN(PENDING_MAX_BYTES, options->memory_bytes / 4)},
    };
    placeholder_init(&aggregator->excluded, EXCLUDED_ID, NAME_EXCLUDED);
    placeholder_init(&aggregator->overflow, OVERFLOW_ID, NAME_OVERFLOW);
}

void aggregator_deinit(Aggregator *aggregator)
{
    pending_deinit(&aggregator->pending);
}

/* Attribution */

static bool is_excluded(const RecordingOptions *options, const ProcessImage *image,
                        SampleCgroup cgroup)
{
    return recording_has_filter(options) &&
           filter_excludes(&options->include, &options->exclude, image, cgroup);
}

static bool is_stale(const Aggregator *aggregator, const ProcessImage *image)
{
    return image->ended_ns == 0 && !processes_is_current(aggregator->processes, image);
}

static int attribute(Aggregator *aggregator, AttributedSample *attributed)
{
    ProcessImage *image = processes_get(aggregator->processes, attributed->sample.pid);
    if (!image)
        return -ENOMEM;
    attributed->image = image;
    attributed->maps = image->maps;
    attributed->kernel_code = aggregator->processes->kernel_code;
    attributed->process_is_stale = is_stale(aggregator, image);
    aggregator->scanner->wants_processes |= attributed->process_is_stale;
    return 0;
}

/* Moves a pending sample to the process that a /proc scan has found under its pid. */
static void attribute_again(Processes *processes, AttributedSample *attributed)
{
    ProcessImage *found = processes_find(processes, attributed->sample.pid);
    if (found && found->born_ns <= attributed->sample.time_ns) {
        found->references++;
        processes_unref(processes, attributed->image);
        attributed->image = found;
    }
    maps_unref(attributed->maps, &processes->files);
    attributed->maps = maps_ref(attributed->image->maps);
    attributed->process_is_stale = false;

    /* It ended before the scan, so another program may have run at the same fixed addresses. */
    if (!processes_is_current(processes, attributed->image))
        attributed->image->fixed_from_ns = UINT64_MAX;
}

/* Counting */

static int count_on_cpu(Aggregator *aggregator, const AttributedSample *attributed,
                        WindowEntryKey key, const CallStack *stack)
{
    RingLabel label = attributed->window->rings.items[attributed->ring].label;
    key.event = label.event;
    key.cpu = (int16_t)(aggregator->options->separate_cpu ? label.cpu : CPU_ANY);
    TRY(window_count(attributed->window, attributed->ring, &key, attributed->sample.period));

    RecordingStats *stats = aggregator->stats;
    stats->events[label.event].samples++;
    stats->reduced_samples += aggregator->reduction != REDUCED_NOTHING;
    stats->user_stacks += stack->has_user_frames;
    stats->truncated_stacks += stack->has_user_frames && stack->truncated;
    return 0;
}

/* A thread mostly has the cgroup of its last sample, which spares cleaning and hashing the path. */
static int intern_cgroup(Window *window, const Task *task, const char *path)
{
    const SpooledRevision *last = &task->spooled;
    if (last->window == window->id && text_equal(strings_get(&window->cgroups, last->cgroup), path))
        return (int)last->cgroup;
    return strings_add(&window->cgroups, path);
}

static int count(Aggregator *aggregator, const AttributedSample *attributed, ProcessImage *image,
                 Task *task, const char *cgroup_path, const CallStack *stack)
{
    Window *window = attributed->window;
    bool reduced = aggregator->reduction != REDUCED_NOTHING;

    StringId cgroup = TRY(intern_cgroup(window, task, cgroup_path));
    TRY(window_define_thread(window, image, task, cgroup));
    WindowEntryKey key = {
        .task = task->id,
        .stack = TRY(window_add_stack(window, stack)),
        .second_plus_one = reduced ? 0 : window_second(window, attributed->sample.time_ns) + 1,
        .cgroup = cgroup,
    };
    TRY(attributed->wait ? wait_set_key(attributed->wait, window, key, !reduced)
                         : count_on_cpu(aggregator, attributed, key, stack));
    window->reduction = MAX(window->reduction, aggregator->reduction);
    return 0;
}

static void set_placeholder_stack(CallStack *stack, uint32_t offset_id)
{
    stack->depth = 1;
    stack->frames[0] = offset_id;
    stack->truncated = stack->has_user_frames = false;
}

static int count_as_placeholder(Aggregator *aggregator, const AttributedSample *attributed,
                                Placeholder *placeholder, uint32_t offset_id)
{
    CallStack stack; /* too large to clear for each sample */
    set_placeholder_stack(&stack, offset_id);
    return count(aggregator, attributed, &placeholder->image, &placeholder->task, "", &stack);
}

/* Excluded waits are left out: without frames, hundreds of parked threads would look like trouble.
 */
static int count_as_excluded(Aggregator *aggregator, const AttributedSample *attributed)
{
    if (!attributed->wait)
        return count_as_placeholder(aggregator, attributed, &aggregator->excluded, OFFSET_EXCLUDED);
    attributed->wait->window_id = attributed->window->id;
    return 0;
}

/* Returns -EAGAIN if the sample `may_wait` and a rule has yet to come. */
static int resolve(Aggregator *aggregator, AttributedSample *attributed, bool may_wait,
                   CallStack *out)
{
    Wait *wait = attributed->wait;
    if (wait && attributed->sample.address == 0) {
        set_placeholder_stack(out, OFFSET_NO_STACK);
        wait->has_chain = true;
        return 0;
    }
    UnwindContext context = {
        .processes = aggregator->processes,
        .image = attributed->image,
        .maps = attributed->process_is_stale ? NULL : attributed->maps, /* they may be outdated */
        .kernel_code = attributed->kernel_code,
        .offsets = attributed->window->offsets,
        /* A wait's kind follows from its frames, so it has the kernel's whatever the setting. */
        .call_graph = wait ? CALL_GRAPH_DWARF : aggregator->options->call_graph,
        .stack_copy_bytes = aggregator->options->stack_copy_bytes,
        .reduction = aggregator->reduction,
        .out_addresses = wait || attributed->sample.script ? aggregator->addresses : NULL,
    };
    if (aggregator->without_callers && !wait)
        context.reduction = MAX(context.reduction, REDUCED_STACKS);
    stack_resolve(&context, &attributed->sample, out);
    attributed->awaited_offset = out->last_user_frame;
    if (out->needs_rule && may_wait)
        return -EAGAIN;
    if (wait && !wait->has_chain) {
        TRY(wait_keep_stack(wait, &context, attributed->sample.script, out));
        wait->lacks_copy |= attributed->process_is_stale;
    }
    script_frames_insert(&context, &attributed->sample, out);
    return 0;
}

/*
 * The thread whose cgroup is to be read from /proc, if need be. There are far more waiting threads
 * than running ones, so the main thread stands for them, unless a filter has to be sure.
 */
static Task *task_for_cgroup(const Aggregator *aggregator, const AttributedSample *attributed,
                             Task *task)
{
    const RecordingOptions *options = aggregator->options;
    if (!attributed->wait || filter_names_a_cgroup(&options->include, &options->exclude))
        return task;
    Task *main_task = map_get(&attributed->image->tasks, (uint32_t)attributed->image->pid);
    return main_task && main_task->ended_ns == 0 ? main_task : task;
}

/* Returns -EAGAIN, and counts nothing, if the sample `may_wait` and has something to wait for. */
static int resolve_and_count(Aggregator *aggregator, AttributedSample *attributed, bool may_wait)
{
    ProcessImage *image = attributed->image;
    if (attributed->process_is_stale && may_wait)
        return -EAGAIN;
    Task *task =
        TRY_ALLOC(processes_get_task(aggregator->processes, image, attributed->sample.tid));
    SampleCgroup cgroup;
    if (!cgroup_tracker_find(aggregator->cgroups, image,
                             task_for_cgroup(aggregator, attributed, task), &attributed->sample,
                             &cgroup) &&
        may_wait)
        return -EAGAIN;

    task->excluded = is_excluded(aggregator->options, image, cgroup);
    if (attributed->wait)
        attributed->wait->is_excluded = task->excluded;
    if (task->excluded)
        return count_as_excluded(aggregator, attributed);
    bool is_new = task->spooled.window != attributed->window->id;
    if (aggregator->is_full || (aggregator->reduction == REDUCED_DETAIL && is_new))
        return count_as_placeholder(aggregator, attributed, &aggregator->overflow, OFFSET_OVERFLOW);
    lineage_tracker_watch(aggregator->lineage, image);

    CallStack stack;
    TRY(resolve(aggregator, attributed, may_wait, &stack));
    TRY(count(aggregator, attributed, image, task, cgroup.path, &stack));
    if (aggregator->recent && !attributed->wait)
        recent_add(aggregator->recent, attributed->window, &aggregator->processes->files, image,
                   &stack);
    return 0;
}

/* While a wait was pending, its backlog may have reached into later windows. */
static void settle_wait(Aggregator *aggregator, AttributedSample attributed)
{
    Wait *wait = attributed.wait;
    wait->lacks_copy |= !wait->has_chain;
    wait->has_chain = true;
    wait_settle(wait, attributed.window);

    wait->sample.time_ns = attributed.sample.time_ns;
    attributed.sample = wait->sample;
    while (wait->backlog.count > 0) {
        attributed.window = wait->backlog.items[0].window;
        if (attributed.image)
            resolve_and_count(aggregator, &attributed, false);
        wait_settle(wait, attributed.window);
    }
}

/* The last step for every sample, with the result of counting it. */
static void conclude(Aggregator *aggregator, const AttributedSample *attributed, int result)
{
    if (attributed->wait) {
        settle_wait(aggregator, *attributed);
    } else if (result < 0) {
        RingCounts *ring = &attributed->window->rings.items[attributed->ring];
        ring->lost++;
        aggregator->stats->events[ring->label.event].lost++;
    }
}

static void add(Aggregator *aggregator, AttributedSample *attributed)
{
    int r = attribute(aggregator, attributed);
    if (r == 0)
        r = resolve_and_count(aggregator, attributed, !aggregator->is_full);
    if (r == -EAGAIN) {
        if (pending_add(&aggregator->pending, attributed, aggregator->processes->files.now_ns) == 0)
            return;
        r = resolve_and_count(aggregator, attributed, false);
    }
    conclude(aggregator, attributed, r);
}

void aggregator_add(Aggregator *aggregator, Window *window, size_t ring, const Sample *sample)
{
    add(aggregator, &(AttributedSample){.sample = *sample, .window = window, .ring = ring});
}

void aggregator_add_wait(Aggregator *aggregator, Window *window, Wait *wait, const Sample *sample)
{
    add(aggregator, &(AttributedSample){.sample = *sample, .window = window, .wait = wait});
}

/* Returns true if the sample has been counted, if only as lost. */
static bool retry(Aggregator *aggregator, AttributedSample *attributed, bool may_wait)
{
    const OffsetTable *table = attributed->window->offsets;
    if (may_wait && table->all.items[attributed->awaited_offset].rule_requested)
        return false;
    if (attributed->process_is_stale && !is_stale(aggregator, attributed->image))
        attribute_again(aggregator->processes, attributed);

    int r = resolve_and_count(aggregator, attributed, may_wait);
    if (r != -EAGAIN)
        conclude(aggregator, attributed, r);
    return r != -EAGAIN;
}

void aggregator_retry(Aggregator *aggregator, uint64_t now_ns, bool all)
{
    PendingSample *kept = NULL;
    for (PendingSample *next = aggregator->pending.oldest, *sample; (sample = next);) {
        next = sample->newer;
        bool may_wait = now_ns - sample->since_ns < aggregator->options->policy->max_pending_ns;
        if (may_wait && !all)
            return;
        if (retry(aggregator, &sample->attributed, may_wait))
            pending_remove_after(&aggregator->pending, kept);
        else
            kept = sample;
    }
}

void aggregator_update_thread(Aggregator *aggregator, Window *window, pid_t pid, pid_t tid)
{
    ProcessImage *image = processes_find(aggregator->processes, pid);
    if (!image || image->spooled.window != window->id)
        return;
    Task *task = map_get(&image->tasks, (uint32_t)tid);
    SampleCgroup cgroup = {strings_get(&window->cgroups, image->spooled.cgroup), true};
    if (task && !task->excluded && !is_excluded(aggregator->options, image, cgroup))
        window_define_thread(window, image, task, image->spooled.cgroup);
}

/*
 * A pass counts for the whole periods that its time rounds to, each in its own second. So however
 * late or rare passes are, a thread is blocked for at most one second in each.
 */
#include "daemon/recording/waiters.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "daemon/stacks/runtime-lookups.h"

enum {
    WHOLE_SAMPLE = 1 << 16, /* the unit of `delay_rest` */
    INTERVAL_PASSES = 8,    /* how many make up the running mean */
    MEMORY_SHARE = 4,       /* with 1/4 of the memory cap taken, new waits count as lost */
};

typedef struct Waiter {
    pid_t pid, tid;
    uint64_t image_id;
    uint32_t image_revision; /* a new name may change what the filter says */
    uint32_t delay_rest;     /* run delay short of a sample; it starts at random, to be unbiased */
    uint64_t reported_ns;    /* the last pass that had it */
    uint64_t delay_end;      /* the period after the last that its run delay was counted in */
    uint64_t cgroup_set, cgroup_set_ns; /* its css_set, and the round that first saw that one */
    bool is_blocked;
    bool wants_no_copy; /* as the task sampler was last told */
    Wait *wait;         /* its latest, or NULL */
} Waiter;

/* A run of the planned periods between passes, which are numbered from 1970. */
typedef struct Periods {
    uint64_t first, end;
    bool are_measured; /* each is a sample; else they rest on one pass, and each second is one */
} Periods;

/* The work on one pass. */
typedef struct Counting {
    Waiters *waiters;
    Processes *processes;
    Window *window;
    uint64_t time_ns;
    uint64_t period_ns;   /* as planned */
    uint64_t interval_ns; /* between passes: the same, unless they are spaced out */
    Periods periods;      /* that it stands for; none if it only tells where the threads are */
} Counting;

static const WaitState runnable = {.task = TASK_STATE_RUNNABLE};

static void remove_waiter(Waiters *waiters, pid_t tid)
{
    Waiter *waiter = map_remove(&waiters->by_tid, (uint32_t)tid);
    if (!waiter)
        return;
    wait_unref(waiter->wait);
    waiters->bytes -= sizeof(*waiter);
    free(waiter);
}

void waiters_deinit(Waiters *waiters)
{
    MAP_FOREACH (Waiter, waiter, &waiters->by_tid)
        remove_waiter(waiters, waiter->tid);
    map_deinit(&waiters->by_tid);
    VEC_DEINIT(&waiters->want_copy);
    VEC_DEINIT(&waiters->want_no_copy);
}

static bool has_room(Waiters *waiters)
{
    if (waiters->bytes < waiters->aggregator->options->memory_bytes / MEMORY_SHARE)
        return true;
    if (!waiters->warned_of_memory)
        log_warning(
            0, "the waits of some threads count as lost, for lack of memory; raise MemoryMax=");
    waiters->warned_of_memory = true;
    return false;
}

static Waiter *get_waiter(Waiters *waiters, const Sample *sample)
{
    Waiter *known = map_get(&waiters->by_tid, (uint32_t)sample->tid);
    if (known)
        return known;
    AUTO_FREE Waiter *waiter = malloc(sizeof(*waiter));
    if (!waiter || map_put(&waiters->by_tid, (uint32_t)sample->tid, waiter) < 0)
        return NULL;
    *waiter = (Waiter){
        .tid = sample->tid,
        .delay_rest = (uint32_t)(hash_pair((uint32_t)sample->tid, sample->time_ns) % WHOLE_SAMPLE),
    };
    waiters->bytes += sizeof(*waiter);
    return TAKE(waiter);
}

static uint64_t nearest_period(const Counting *counting, uint64_t ns)
{
    return (ns + counting->window->epoch_ns + counting->period_ns / 2) / counting->period_ns;
}

/* Takes off the periods whose middles lie in one second, or all those before the window. */
static Count take_second(const Counting *counting, Periods *periods, uint32_t *second)
{
    const Window *window = counting->window;
    uint64_t period_ns = counting->period_ns;
    uint64_t window_s = (window->start_ns + window->epoch_ns) / NS_PER_S;
    uint64_t first_s = (periods->first * period_ns + period_ns / 2) / NS_PER_S;
    *second = first_s < window_s ? SECOND_UNKNOWN : (uint32_t)(first_s - window_s);

    uint64_t end_ns = MAX(first_s + 1, window_s) * NS_PER_S;
    uint64_t end = MIN((end_ns - period_ns / 2 - 1) / period_ns + 1, periods->end);
    uint64_t taken = end - periods->first;
    periods->first = end;
    return (Count){.samples = periods->are_measured ? taken : 1, .weight = taken * period_ns};
}

/* Counts, defers or, without a wait, loses each second's part. */
static void spread(const Counting *counting, Wait *wait, Periods periods)
{
    while (periods.first < periods.end) {
        uint32_t second;
        Count count = take_second(counting, &periods, &second);
        if (!wait)
            window_lose_waits(counting->window, second, count);
        else if (wait->window_id == counting->window->id)
            wait_count(wait, counting->window, second, count);
        else
            wait_defer(wait, counting->window, second, count);
    }
}

static void lose(const Counting *counting, Periods periods)
{
    spread(counting, NULL, periods);
}

/* Adds to a wait that an earlier pass began. */
static void continue_wait(const Counting *counting, Wait *wait, Periods periods)
{
    spread(counting, wait, periods);
    if (wait->window_id != counting->window->id && !wait_is_pending(wait)) {
        wait->sample.time_ns = counting->time_ns;
        aggregator_add_wait(counting->waiters->aggregator, counting->window, wait, &wait->sample);
    }
}

static void begin_wait(const Counting *counting, Waiter *waiter, const TaskSample *task,
                       Periods periods)
{
    if (waiter->wait && wait_is_pending(waiter->wait))
        wait_unref(TAKE(waiter->wait));
    if (!waiter->wait && has_room(counting->waiters))
        waiter->wait = wait_new(&counting->waiters->bytes);
    Wait *wait = waiter->wait;
    if (!wait) {
        lose(counting, periods);
        return;
    }
    wait_reset(wait, &task->sample, task->state, task->on);
    spread(counting, wait, periods);
    aggregator_add_wait(counting->waiters->aggregator, counting->window, wait, &task->sample);
}

/* The delay goes into the latest periods that have none of it yet. */
static Periods take_delay(const Counting *counting, Waiter *waiter, uint64_t delay_ns)
{
    uint64_t parts = waiter->delay_rest + share_of(delay_ns, WHOLE_SAMPLE, counting->period_ns);
    waiter->delay_rest = parts % WHOLE_SAMPLE;
    Periods pass = counting->periods;
    uint64_t samples = pass.first < pass.end ? parts / WHOLE_SAMPLE : 0;
    uint64_t free_from = MIN(waiter->delay_end, pass.end); /* the clock may have been set back */
    uint64_t first = MAX(pass.end - MIN(samples, pass.end), free_from);
    if (samples > 0)
        waiter->delay_end = first + samples;
    return (Periods){first, first + samples, .are_measured = true};
}

/* The delay has a stack only if the thread was caught runnable: now, or when it last counted. */
static void count_delay(const Counting *counting, Waiter *waiter, const TaskSample *task)
{
    Periods periods = take_delay(counting, waiter, task->run_delay_ns);
    bool was_runnable = waiter->wait && waiter->wait->state.task == TASK_STATE_RUNNABLE;
    TaskSample delayed = {.state = runnable};
    if (periods.first == periods.end)
        return;
    if (!task->on_cpu && task->state.task == TASK_STATE_RUNNABLE) {
        delayed.sample = task->sample;
    } else if (was_runnable && waiter->wait->sample.cgroup_id == task->sample.cgroup_id) {
        continue_wait(counting, waiter->wait, periods);
        return;
    } else {
        const Sample *sample = &task->sample;
        delayed.sample = (Sample){.time_ns = sample->time_ns,
                                  .cgroup_id = sample->cgroup_id,
                                  .pid = sample->pid,
                                  .tid = sample->tid};
    }
    begin_wait(counting, waiter, &delayed, periods);
}

/* As pid 1 of a container, the daemon has other children than its workers. */
static bool is_own(const Waiters *waiters, const ProcessImage *image)
{
    return image->pid == waiters->own_pid ||
           (image->parent_pid == waiters->own_pid && text_after(image->name, "perfsnap"));
}

static bool is_blocked(const Waiters *waiters, const ProcessImage *image, const TaskSample *task)
{
    return !task->on_cpu && task->state.task != TASK_STATE_RUNNABLE &&
           !(task->state.task == TASK_STATE_SLEEPING && is_own(waiters, image));
}

/*
 * A process is outside the recording before its awaited exec, and once its events are detached. So
 * are its children from then on, whose execs would go unseen. No record tells of their birth.
 */
static ProcessImage *find_recorded(const Counting *counting, pid_t pid)
{
    const RecordingOptions *options = counting->waiters->aggregator->options;
    uint64_t unsure_id = counting->waiters->first_unsure_id;
    ProcessImage *image = unsure_id != 0 ? processes_find(counting->processes, pid)
                                         : processes_get(counting->processes, pid);
    if (!image || (image->ended_ns != 0 && image->ended_ns <= counting->time_ns))
        return NULL;
    bool needs_birth =
        (options->on_exec && pid == options->pid) || (unsure_id != 0 && image->id >= unsure_id);
    return needs_birth && image->born_ns == 0 ? NULL : image;
}

/* Without BPF, a thread that sleeps while it is moved to another cgroup seems unmoved. */
static bool may_have_left_cgroup(const Counting *counting, const Wait *wait,
                                 const ProcessImage *image)
{
    const RecordingOptions *options = counting->waiters->aggregator->options;
    if (wait->sample.cgroup_id != 0 || !filter_names_a_cgroup(&options->include, &options->exclude))
        return false;
    const Task *task = map_get(&image->tasks, (uint32_t)wait->sample.tid);
    const CgroupReading *reading = task ? task->cgroup.latest : NULL;
    return reading && reading->read_ns + CGROUP_READING_VALID_NS < counting->time_ns;
}

/* A wait loses its key if the filter may now say otherwise. */
static void follow_image(const Counting *counting, Waiter *waiter, const ProcessImage *image)
{
    bool has_changed = waiter->image_id != image->id || waiter->image_revision != image->revision;
    if (waiter->wait && (has_changed || may_have_left_cgroup(counting, waiter->wait, image)))
        waiter->wait->window_id = 0;
    waiter->image_id = image->id;
    waiter->image_revision = image->revision;
}

static void note_cgroup_set(const Counting *counting, Waiter *waiter, const TaskSample *task)
{
    if (waiter && waiter->cgroup_set != task->cgroup_set) {
        waiter->cgroup_set = task->cgroup_set;
        waiter->cgroup_set_ns = counting->processes->files.now_ns;
    }
}

/* With cgroup v1, this saves reading /proc each second for every process that has woken. */
static void confirm_cgroups(const Counting *counting, const TaskPass *pass)
{
    const Map *by_tid = &counting->waiters->by_tid;
    for (size_t i = 0; i < pass->count; i++) {
        const Sample *sample = &pass->samples[i].sample;
        if (sample->tid == sample->pid)
            note_cgroup_set(counting, map_get(by_tid, (uint32_t)sample->tid), &pass->samples[i]);
    }
    MAP_FOREACH (const Waiter, waiter, by_tid) {
        bool is_known_main = waiter->tid == waiter->pid && waiter->cgroup_set != 0;
        ProcessImage *image =
            is_known_main ? processes_find(counting->processes, waiter->pid) : NULL;
        if (image && image->id == waiter->image_id)
            cgroup_tracker_confirm(image, waiter->cgroup_set_ns, pass->time_ns);
    }
}

static void add_task(const Counting *counting, const TaskSample *task)
{
    Waiters *waiters = counting->waiters;
    const Sample *sample = &task->sample;
    ProcessImage *image =
        task->ended || sample->pid <= 0 ? NULL : find_recorded(counting, sample->pid);
    if (!image) {
        remove_waiter(waiters, sample->tid);
        return;
    }

    /* With an exec or a fork during the pass, there is no telling which program was sampled. */
    Waiter *waiter = image->born_ns <= sample->time_ns ? get_waiter(waiters, sample) : NULL;
    if (!waiter) {
        if (is_blocked(waiters, image, task))
            lose(counting, counting->periods);
        remove_waiter(waiters, sample->tid);
        (void)VEC_PUSH(&waiters->want_copy, (uint32_t)sample->tid); /* it may never move again */
        return;
    }
    if (waiter->image_id != image->id)
        wait_unref(TAKE(waiter->wait));
    waiter->pid = sample->pid;
    note_cgroup_set(counting, waiter, task);
    follow_image(counting, waiter, image);
    waiter->reported_ns = counting->time_ns;
    waiter->is_blocked = is_blocked(waiters, image, task);

    count_delay(counting, waiter, task);
    if (waiter->is_blocked)
        begin_wait(counting, waiter, task, counting->periods);
}

/* A thread may have begun to wait long before its runtime was recognized. */
static void ask_for_script_frames(const Counting *counting, Wait *wait, const ProcessImage *image)
{
    if (!image->plan || wait->plan_id == image->plan->id || wait_is_pending(wait) ||
        counting->waiters->aggregator->options->call_graph == CALL_GRAPH_NONE)
        return;
    wait->plan_id = image->plan->id;
    wait->lacks_copy = true;
}

/* HotSpot has no plan, as its frames come from its rules. */
static void ask_for_runtime_rules(const Counting *counting, Wait *wait, const ProcessImage *image)
{
    if (wait->knows_runtime || image->plan || wait_is_pending(wait) ||
        !runtime_lookup_scripts(&counting->processes->files, image->jit))
        return;
    wait->knows_runtime = wait->lacks_copy = true;
}

static void add_unmoved(const Counting *counting, Waiter *waiter)
{
    Waiters *waiters = counting->waiters;
    bool is_known = processes_find(counting->processes, waiter->pid);
    const ProcessImage *image = is_known ? find_recorded(counting, waiter->pid) : NULL;
    if (!image) {
        remove_waiter(waiters, waiter->tid);
        return;
    }
    Wait *wait = waiter->wait;
    if (!wait) {
        lose(counting, counting->periods);
        return;
    }
    if (waiter->image_id != image->id && image->born_ns != 0) { /* it was the former program's */
        if (!wait->is_excluded)
            lose(counting, counting->periods);
        (void)VEC_PUSH(&waiters->want_copy, (uint32_t)waiter->tid);
        remove_waiter(waiters, waiter->tid);
        return;
    }
    follow_image(counting, waiter, image);
    continue_wait(counting, wait, counting->periods);

    ask_for_script_frames(counting, wait, image);
    ask_for_runtime_rules(counting, wait, image);
    bool may_copy = wait->window_id != 0 && !wait->is_excluded &&
                    waiters->aggregator->reduction == REDUCED_NOTHING;
    if (wait->lacks_copy && may_copy)
        wait->lacks_copy = VEC_PUSH(&waiters->want_copy, (uint32_t)waiter->tid) < 0;
}

/* A copy takes a process's memory lock and faults its pages in, so an excluded one is spared. */
static void pass_on_verdict(Waiters *waiters, Waiter *waiter)
{
    const Wait *wait = waiter->wait;
    if (!wait || wait->window_id == 0 || wait->is_excluded == waiter->wants_no_copy)
        return;
    U32Vec *tids = wait->is_excluded ? &waiters->want_no_copy : &waiters->want_copy;
    if (VEC_PUSH(tids, (uint32_t)waiter->tid) == 0)
        waiter->wants_no_copy = wait->is_excluded;
}

/* The threads are taken to have waited in a gap between passes as they did before it. */
static void count_gap(const Counting *counting, uint64_t from_ns, uint64_t until_ns)
{
    Window *window = counting->window;
    uint64_t threads = 0;
    MAP_FOREACH (Waiter, waiter, &counting->waiters->by_tid)
        threads += waiter->is_blocked && waiter->wait && !waiter->wait->is_excluded;

    for (from_ns = MAX(from_ns, window->start_ns); from_ns < until_ns;) {
        uint64_t step_ns =
            MIN(NS_PER_S - (from_ns + window->epoch_ns) % NS_PER_S, until_ns - from_ns);
        Count count = {.samples = share_of(threads, step_ns, counting->interval_ns),
                       .weight = threads * step_ns};
        window_lose_waits(window, window_second(window, from_ns), count);
        from_ns += step_ns;
    }
}

/* A pass lies within the time that it stands for, which begins where the last one's ended. */
static void count_missed_passes(const Counting *counting, const TaskPass *pass)
{
    Waiters *waiters = counting->waiters;
    uint64_t start_ns = pass->time_ns - pass->weight_ns;
    if (waiters->covered_ns != 0 && waiters->covered_ns < start_ns)
        count_gap(counting, waiters->covered_ns, start_ns);
    waiters->covered_ns = MAX(waiters->covered_ns, start_ns) + pass->weight_ns;
}

static void update_stats(const Counting *counting, const TaskPass *pass)
{
    WaitingStats *stats = &counting->waiters->aggregator->stats->waiting;
    uint64_t mean_ns =
        stats->is_slowed && pass->is_slowed ? stats->interval_ns : counting->interval_ns;
    stats->interval_ns =
        (mean_ns * (INTERVAL_PASSES - 1) + counting->interval_ns) / INTERVAL_PASSES;
    stats->is_slowed = pass->is_slowed;
    stats->threads = pass->thread_count;
    stats->passes++;
}

void waiters_add_pass(Waiters *waiters, Window *window, const TaskPass *pass)
{
    uint64_t planned_ns = NS_PER_S / waiters->aggregator->options->waiting_frequency_hz;
    bool is_early = window->id == 1 && pass->time_ns < window->start_ns;
    Counting counting = {
        .waiters = waiters,
        .processes = waiters->aggregator->processes,
        .window = window,
        .time_ns = pass->time_ns,
        .period_ns = planned_ns,
        .interval_ns = pass->is_slowed ? MAX(pass->weight_ns, planned_ns) : planned_ns,
    };
    if (waiters->first_unsure_id == 0 && waiters->aggregator->options->pid != 0 &&
        counting.processes->detached.count > 0)
        waiters->first_unsure_id = counting.processes->last_id + 1;
    count_missed_passes(&counting, pass);
    if (!is_early)
        counting.periods =
            (Periods){.first = nearest_period(&counting, waiters->covered_ns - pass->weight_ns),
                      .end = nearest_period(&counting, waiters->covered_ns)};
    confirm_cgroups(&counting, pass);
    for (size_t i = 0; i < pass->count; i++)
        add_task(&counting, &pass->samples[i]);
    MAP_FOREACH (Waiter, waiter, &waiters->by_tid) {
        pass_on_verdict(waiters, waiter);
        bool is_left_out = waiter->reported_ns != pass->time_ns;
        if (is_left_out && pass->has_every_thread)
            remove_waiter(waiters, waiter->tid);
        else if (is_left_out && waiter->is_blocked)
            add_unmoved(&counting, waiter);
    }
    update_stats(&counting, pass);
}

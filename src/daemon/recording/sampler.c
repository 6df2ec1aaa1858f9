#include "daemon/recording/sampler.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "daemon/jobs/cpu-meter.h"
#include "daemon/recording/pipeline.h"
#include "daemon/recording/shedding.h"

/* If the first /proc scan or a BPF program takes longer than this, sampling starts without it. */
#define FIRST_SCAN_TIMEOUT_NS (10 * NS_PER_S)

typedef struct LossCommand {
    uint32_t event, cpu;
    uint64_t samples, lost;
} LossCommand;

/* A command is removed only once it has been carried out, so a failure just delays it. */
typedef struct Commands {
    Ring *new_rings; /* oldest first */
    U64Vec cuts;     /* the sequence number of each window to open, even the first */
    VEC(LossCommand) losses;
    CpuSet unsampled;
    BudgetLevel budget_level;
    Job *reader;
    bool renew_kernel, stop, quit;
} Commands;

struct Sampler {
    SamplerPlan plan;
    SpoolHeader header;
    pthread_t thread;
    bool has_thread;
    _Atomic bool has_quit;

    pthread_mutex_t lock; /* over these two */
    Commands commands;
    RecordingStats stats;

    /* Only the thread uses these. */
    Pipeline pipeline;
    int epoll_fd;         /* of the mailbox and all rings */
    int prompt_epoll_fd;  /* the same, less the rings that have headroom */
    uint64_t headroom_ns; /* the least of those rings */
    uint64_t created_ns;
    bool has_reported_start, watches_walk_hook;
};

/* Results, on their way to the owner's thread */

typedef struct HookCall {
    Job job;
    RecordingHooks hooks;
    FinishedWindow window;
} HookCall;

static void call_started(Job *job)
{
    HookCall *call = CONTAINER_OF(job, HookCall, job);
    call->hooks.started(call->hooks.context);
}

static void call_window(Job *job)
{
    HookCall *call = CONTAINER_OF(job, HookCall, job);
    call->hooks.window(call->hooks.context, call->window.sequence, take_fd(&call->window.spool_fd),
                       call->window.last);
}

static void destroy_call(Job *job)
{
    HookCall *call = CONTAINER_OF(job, HookCall, job);
    closep(&call->window.spool_fd);
    free(call);
}

static HookCall *hook_call_new(const Sampler *sampler, void (*finish)(Job *job))
{
    HookCall *call = malloc(sizeof(*call));
    if (call)
        *call = (HookCall){.job = {.finish = finish, .destroy = destroy_call},
                           .hooks = sampler->plan.hooks,
                           .window.spool_fd = -1};
    return call;
}

static void report_start(Sampler *sampler)
{
    HookCall *call = hook_call_new(sampler, call_started);
    if (call)
        mailbox_post(sampler->plan.mailbox, &call->job);
    sampler->has_reported_start = call;
}

static void publish_stats(Sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    sampler->stats = sampler->pipeline.stats;
    pthread_mutex_unlock(&sampler->lock);
}

static void report_finished_windows(Sampler *sampler)
{
    Pipeline *pipeline = &sampler->pipeline;
    while (window_queue_has_ended_windows(&pipeline->windows)) {
        AUTO_FREE HookCall *call = hook_call_new(sampler, call_window);
        if (!call || !window_queue_pop(&pipeline->windows, pipeline->now_ns, &call->window))
            return;
        publish_stats(sampler); /* the hook may read them */
        mailbox_post(sampler->plan.mailbox, &TAKE(call)->job);
    }
}

/* The thread */

static int watch(int epoll_fd, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events};
    return SYS(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event));
}

/*
 * Edge-triggered, because the event of an ended process stays hung up. If this fails, the ring is
 * still drained in every round.
 */
static void watch_ring(Sampler *sampler, const Ring *ring)
{
    watch(sampler->epoll_fd, ring->fd, EPOLLIN | EPOLLET);
    uint64_t headroom_ns = ring_headroom_ns(ring);
    if (headroom_ns >= NS_PER_MS && sampler->plan.options->policy->batches_wakeups)
        sampler->headroom_ns = MIN(sampler->headroom_ns, headroom_ns);
    else
        watch(sampler->prompt_epoll_fd, ring->fd, EPOLLIN | EPOLLET);
}

static void watch_walk_hook(Sampler *sampler)
{
    const WalkHook *hook = sampler->pipeline.scripts.hook;
    if (!hook || sampler->watches_walk_hook)
        return;
    watch(sampler->epoll_fd, walk_hook_fd(hook), EPOLLIN | EPOLLET);
    watch(sampler->prompt_epoll_fd, walk_hook_fd(hook), EPOLLIN | EPOLLET);
    sampler->watches_walk_hook = true;
}

static void add_new_rings(Sampler *sampler)
{
    Ring **first = &sampler->commands.new_rings;
    for (Ring *ring; (ring = *first) && pipeline_add_ring(&sampler->pipeline, ring) == 0;) {
        *first = ring->next;
        watch_ring(sampler, ring);
    }
}

static void free_rings(Sampler *sampler, bool all)
{
    for (Ring *ring; (ring = pipeline_remove_ring(&sampler->pipeline, all));) {
        epoll_ctl(sampler->epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
        epoll_ctl(sampler->prompt_epoll_fd, EPOLL_CTL_DEL, ring->fd, NULL);
        ring_free(ring);
    }
}

/* Only the first `due` cuts were sent before the rings were drained. The rest wait a round. */
static void cut_windows(Sampler *sampler, size_t due)
{
    Pipeline *pipeline = &sampler->pipeline;
    U64Vec *cuts = &sampler->commands.cuts;
    if (!pipeline_is_ready(pipeline) &&
        pipeline->now_ns - sampler->created_ns < FIRST_SCAN_TIMEOUT_NS)
        return;
    for (; due > 0; due--) {
        if (window_queue_cut(&pipeline->windows, cuts->items[0], pipeline->now_ns,
                             pipeline->processes.epoch_ns) < 0)
            break;
        memmove(cuts->items, cuts->items + 1, --cuts->count * sizeof(*cuts->items));
    }
    if (pipeline->windows.open && !sampler->has_reported_start) {
        sampler->stats = pipeline->stats; /* the hook may read them */
        report_start(sampler);
    }
}

/* Returns false when it is time to quit. */
static bool run_round(Sampler *sampler)
{
    Pipeline *pipeline = &sampler->pipeline;
    Commands *commands = &sampler->commands;

    /* This comes first, or it would swallow the wake-up for a command that was not seen. */
    mailbox_dispatch(pipeline->mailbox);
    watch_walk_hook(sampler);

    pthread_mutex_lock(&sampler->lock);
    add_new_rings(sampler);
    Commands due = *commands;
    commands->renew_kernel = false;
    pthread_mutex_unlock(&sampler->lock);
    if (due.quit)
        return false;

    if (due.renew_kernel)
        processes_renew_kernel(&pipeline->processes);
    shedding_apply(pipeline, due.budget_level);
    pipeline_drain(pipeline);

    pthread_mutex_lock(&sampler->lock);
    cut_windows(sampler, due.cuts.count);
    if (pipeline->windows.open) {
        VEC_FOREACH (loss, &commands->losses)
            window_queue_count_as_lost(&pipeline->windows, loss->event, loss->cpu, loss->samples,
                                       loss->lost);
        commands->losses.count = 0;
        cpuset_add_all(&pipeline->windows.open->unsampled, &commands->unsampled);
    }
    bool stopping = due.stop && sampler->has_reported_start && commands->cuts.count == 0;
    Job *reader = TAKE(commands->reader);
    pthread_mutex_unlock(&sampler->lock);

    if (reader)
        pipeline_catch_up(pipeline, reader);
    if (stopping) {
        window_queue_stop(&pipeline->windows, pipeline->now_ns);
        passes_stop(&pipeline->passes);
    }
    free_rings(sampler, stopping);
    pipeline_advance(pipeline);
    report_finished_windows(sampler);
    publish_stats(sampler);
    return true;
}

/* Returns true if it was woken before the deadline. */
static bool wait_until(int epoll_fd, uint64_t deadline_ns)
{
    uint64_t left_ns = deadline_ns - MIN(deadline_ns, monotonic_ns());
    struct epoll_event ready[256];
    return epoll_wait(epoll_fd, ready, ARRAY_LEN(ready),
                      (int)((left_ns + NS_PER_MS - 1) / NS_PER_MS)) > 0;
}

/*
 * The kernel signals a ring whenever a watermark's worth has been written, however much of it has
 * been read. Each CPU would start rounds of its own, so a ring is ignored while it has headroom.
 */
static void await_round(Sampler *sampler)
{
    uint64_t round_ns = sampler->pipeline.now_ns, sleep_ns = pipeline_sleep_ns(&sampler->pipeline);
    uint64_t due_ns = monotonic_ns() + sleep_ns;
    uint64_t filled_ns = round_ns + MIN(sampler->headroom_ns, due_ns - round_ns);
    if (!wait_until(sampler->prompt_epoll_fd, filled_ns) && filled_ns < due_ns)
        wait_until(sampler->epoll_fd, due_ns);
}

static void *run(void *argument)
{
    Sampler *sampler = argument;
    pthread_setname_np(pthread_self(), "sampler");
    while (run_round(sampler))
        await_round(sampler);
    pipeline_deinit(&sampler->pipeline);
    sampler->has_quit = true;
    mailbox_wake(sampler->plan.mailbox);
    return NULL;
}

/* The owner's side */

DEFINE_CLEANUP(Sampler, sampler_free)

int sampler_new(Sampler **out, const SamplerPlan *plan)
{
    CLEANUP(sampler_freep) Sampler *sampler = calloc(1, sizeof(*sampler));
    if (!sampler)
        return -ENOMEM;
    sampler->plan = *plan;
    sampler->epoll_fd = sampler->prompt_epoll_fd = -1;
    sampler->headroom_ns = UINT64_MAX;
    sampler->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sampler->created_ns = sampler->stats.last_round_ns = monotonic_ns();

    sampler->epoll_fd = TRY(SYS(epoll_create1(EPOLL_CLOEXEC)));
    sampler->prompt_epoll_fd = TRY(SYS(epoll_create1(EPOLL_CLOEXEC)));
    TRY(VEC_PUSH(&sampler->commands.cuts, plan->sequence));
    PipelinePlan pipeline = {.options = plan->options,
                             .header = &sampler->header,
                             .clock = &system_clock,
                             .spool_dir_fd = sampler->plan.spool_dir_fd};
    TRY(pipeline_init(&sampler->pipeline, &pipeline));
    TRY(watch(sampler->epoll_fd, mailbox_fd(sampler->pipeline.mailbox), EPOLLIN));
    TRY(watch(sampler->prompt_epoll_fd, mailbox_fd(sampler->pipeline.mailbox), EPOLLIN));
    *out = TAKE(sampler);
    return 0;
}

int sampler_open_program(Sampler *sampler)
{
    return script_sampler_open_stub(&sampler->pipeline.scripts);
}

int sampler_start(Sampler *sampler, const EventInfo *events, size_t event_count)
{
    const SamplerPlan *plan = &sampler->plan;
    TRY(spool_header_init(&sampler->header, &plan->ids, plan->options, events, event_count));
    if (event_count == 0) {
        pipeline_skip_scan(&sampler->pipeline);
    } else {
        lineage_tracker_load_hook(&sampler->pipeline.lineage);
        TRY(passes_start(&sampler->pipeline.passes, sampler->pipeline.openers));
    }
    TRY(cpu_meter_create_thread(&sampler->thread, NULL, run, sampler));
    sampler->has_thread = true;
    return 0;
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->has_thread) {
        sampler_quit(sampler);
        pthread_join(sampler->thread, NULL);
    } else {
        pipeline_deinit(&sampler->pipeline);
    }

    for (Ring *ring; (ring = sampler->commands.new_rings); ring_free(ring))
        sampler->commands.new_rings = ring->next;
    if (sampler->commands.reader)
        sampler->commands.reader->destroy(sampler->commands.reader);
    VEC_DEINIT(&sampler->commands.cuts);
    VEC_DEINIT(&sampler->commands.losses);
    spool_header_deinit(&sampler->header);
    closep(&sampler->epoll_fd);
    closep(&sampler->prompt_epoll_fd);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

static Commands *lock_commands(Sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    return &sampler->commands;
}

static void send_commands(Sampler *sampler)
{
    pthread_mutex_unlock(&sampler->lock);
    mailbox_wake(sampler->pipeline.mailbox);
}

void sampler_add_ring(Sampler *sampler, Ring *ring)
{
    Ring **end = &lock_commands(sampler)->new_rings;
    while (*end)
        end = &(*end)->next;
    *end = ring;
    send_commands(sampler);
}

void sampler_renew_kernel(Sampler *sampler)
{
    lock_commands(sampler)->renew_kernel = true;
    send_commands(sampler);
}

/* The next round is soon enough, so the thread is not woken. */
void sampler_set_unsampled(Sampler *sampler, const CpuSet *cpus)
{
    lock_commands(sampler)->unsampled = *cpus;
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_set_budget_level(Sampler *sampler, BudgetLevel level)
{
    lock_commands(sampler)->budget_level = level;
    send_commands(sampler);
}

void sampler_catch_up(Sampler *sampler, Job *reader)
{
    Commands *commands = lock_commands(sampler);
    if (commands->reader || commands->quit) {
        pthread_mutex_unlock(&sampler->lock);
        reader->destroy(reader);
        return;
    }
    commands->reader = reader;
    send_commands(sampler);
}

int sampler_cut(Sampler *sampler, uint64_t next_sequence)
{
    Commands *commands = lock_commands(sampler);
    int r = commands->stop ? -ESHUTDOWN : VEC_PUSH(&commands->cuts, next_sequence);
    send_commands(sampler);
    return r;
}

int sampler_count_as_lost(Sampler *sampler, uint32_t event, uint32_t cpu, uint64_t samples,
                          uint64_t lost)
{
    Commands *commands = lock_commands(sampler);
    LossCommand loss = {event, cpu, samples, lost};
    int r = commands->stop ? -ESHUTDOWN : VEC_PUSH(&commands->losses, loss);
    send_commands(sampler);
    return r;
}

void sampler_stop(Sampler *sampler)
{
    lock_commands(sampler)->stop = true;
    send_commands(sampler);
}

/* The thread frees the pipeline's mailbox once it sees the command, so wake it under the lock. */
void sampler_quit(Sampler *sampler)
{
    Commands *commands = lock_commands(sampler);
    if (!commands->quit)
        mailbox_wake(sampler->pipeline.mailbox);
    commands->quit = true;
    pthread_mutex_unlock(&sampler->lock);
}

bool sampler_has_quit(const Sampler *sampler)
{
    return sampler->has_quit;
}

void sampler_get_stats(Sampler *sampler, RecordingStats *out)
{
    pthread_mutex_lock(&sampler->lock);
    *out = sampler->stats;
    pthread_mutex_unlock(&sampler->lock);
}

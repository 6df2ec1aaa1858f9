#include "daemon/recording/passes.h"

#include "common/base/log.h"

/* Loading a BPF program opens files and takes a while. */
typedef struct StartJob {
    Job job;
    Passes *passes; /* for `finish` alone */
    TaskSamplerPlan plan;
    TaskSampler *sampler;
} StartJob;

static void run_start(Job *job)
{
    StartJob *start = CONTAINER_OF(job, StartJob, job);
    Error error = {0};
    int r = task_sampler_new(&start->plan, &start->sampler, &error);
    if (r < 0)
        log_error(r, "cannot sample waiting threads: %s", error_text(&error, r));
}

static void finish_start(Job *job)
{
    StartJob *start = CONTAINER_OF(job, StartJob, job);
    Passes *passes = start->passes;
    passes->is_starting = false;
    passes->sampler = TAKE(start->sampler);
    if (!passes->sampler)
        return;
    WaitingStats *stats = &passes->waiters.aggregator->stats->waiting;
    stats->frequency_hz = start->plan.frequency_hz;
    stats->interval_ns = NS_PER_S / start->plan.frequency_hz;
    error_format(&stats->bpf_problem, 0, "%s", task_sampler_bpf_problem(passes->sampler) ?: "");

    /* After a slow start, the first window is open already. Without memory it has no waits. */
    if (passes->windows->open)
        (void)window_define_waiting(passes->windows->open, stats->frequency_hz);
}

static void destroy_start(Job *job)
{
    StartJob *start = CONTAINER_OF(job, StartJob, job);
    task_sampler_free(start->sampler);
    plan_table_unref(start->plan.plans);
    free(start);
}

int passes_start(Passes *passes, Pool *pool)
{
    const RecordingOptions *options = passes->waiters.aggregator->options;
    if (options->waiting_frequency_hz == 0)
        return 0;
    StartJob *start = TRY_ALLOC(malloc(sizeof(*start)));
    *start = (StartJob){
        .job = {.run = run_start, .finish = finish_start, .destroy = destroy_start},
        .passes = passes,
        .plan = {.frequency_hz = options->waiting_frequency_hz,
                 .pid = options->pid,
                 .own_pid = passes->waiters.own_pid,
                 .stack_copy_bytes =
                     options->call_graph == CALL_GRAPH_NONE ? 0 : options->stack_copy_bytes,
                 .wants_targets = options->wait_targets,
                 .plans = plan_table_ref(passes->plans)},
    };
    passes->is_starting = true;
    pool_submit(pool, &start->job);
    return 0;
}

void passes_stop(Passes *passes)
{
    if (passes->sampler)
        task_sampler_stop(passes->sampler);
}

void passes_deinit(Passes *passes)
{
    task_sampler_free(passes->sampler);
    waiters_deinit(&passes->waiters);
}

uint64_t passes_read(Passes *passes, uint64_t until_ns)
{
    TaskSampler *sampler = passes->sampler;
    Waiters *waiters = &passes->waiters;
    Window *window = passes->windows->open;
    if (!sampler || !window || !window->has_waiting)
        return UINT64_MAX;
    uint64_t next_ns;
    while ((next_ns = task_sampler_peek_ns(sampler)) <= until_ns) {
        waiters_add_pass(waiters, window, task_sampler_next(sampler));
        VEC_FOREACH (tid, &waiters->want_copy)
            task_sampler_report_again(sampler, (pid_t)*tid);
        VEC_FOREACH (tid, &waiters->want_no_copy)
            task_sampler_stop_copying(sampler, (pid_t)*tid);
        waiters->want_copy.count = waiters->want_no_copy.count = 0;
    }
    return next_ns;
}

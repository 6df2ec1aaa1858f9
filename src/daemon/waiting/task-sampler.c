/* A pass waits in `copying` for its stacks, and then in `ready` for the owner. */
#include "daemon/waiting/task-sampler.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "common/base/hash.h"
#include "common/base/log.h"
#include "daemon/jobs/cpu-meter.h"
#include "daemon/waiting/pacer.h"
#include "daemon/waiting/stack-copier.h"
#include "daemon/waiting/syscalls.h"
#include "daemon/waiting/threads.h"

#define QUIT_TIMEOUT_NS (2 * NS_PER_S) /* /proc can hang on a process that is stuck in exec */

/* While the passes that wait hold this much, no stack is copied, and then no pass is taken. */
#define QUEUE_STACKS_MAX_BYTES (32 * MIB)
#define QUEUE_MAX_BYTES (48 * MIB)

typedef struct PassQueue {
    Pass *first, *last;
} PassQueue;

struct TaskSampler {
    TaskSamplerPlan plan;
    Error bpf_problem;
    Mailbox *mailbox;
    pthread_t thread;
    bool has_thread;
    atomic_bool quits, is_held_back;
    atomic_size_t ready_bytes;
    _Atomic uint64_t owner_cost_ns; /* that the pacer has yet to be charged */

    pthread_mutex_t lock; /* over these three */
    PassQueue ready;
    U32Vec repeats; /* the threads that the owner wants reported again */
    U32Vec spared;  /* those whose stacks it does not want */

    /* Only the thread uses these. */
    Threads threads;
    StackCopier copier;
    Pacer pacer;
    PassQueue copying;
    bool has_logged_slowing, is_failing;

    /* Only the owner uses these. */
    Pass *taken;
    uint64_t taken_cpu_ns;
};

static void queue_push(PassQueue *queue, Pass *pass)
{
    *(queue->first ? &queue->last->next : &queue->first) = pass;
    queue->last = pass;
}

static Pass *queue_pop(PassQueue *queue)
{
    Pass *pass = queue->first;
    if (pass)
        queue->first = TAKE(pass->next);
    return pass;
}

/* The thread */

static size_t queued_bytes(const TaskSampler *sampler)
{
    size_t bytes = sampler->ready_bytes;
    for (const Pass *pass = sampler->copying.first; pass; pass = pass->next)
        bytes += pass->bytes;
    return bytes;
}

/* Where both came for one thread, its stack is copied. */
static void take_requests(TaskSampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    AUTO_VEC U32Vec tids = TAKE(sampler->repeats);
    AUTO_VEC U32Vec spared = TAKE(sampler->spared);
    pthread_mutex_unlock(&sampler->lock);
    VEC_FOREACH (tid, &spared)
        threads_spare(&sampler->threads, (pid_t)*tid, true);
    VEC_FOREACH (tid, &tids) {
        threads_spare(&sampler->threads, (pid_t)*tid, false);
        threads_repeat(&sampler->threads, (pid_t)*tid);
    }
}

static int take_pass(TaskSampler *sampler, uint64_t now_ns)
{
    bool is_slowed = pacer_is_slowed(&sampler->pacer);
    bool was_held_back = sampler->pacer.is_held_back;
    sampler->pacer.is_held_back = sampler->is_held_back;
    uint64_t weight_ns = pacer_advance(&sampler->pacer, now_ns);
    size_t queued = queued_bytes(sampler);
    if (queued >= QUEUE_MAX_BYTES)
        return -ENOBUFS;

    CLEANUP(pass_freep) Pass *pass = TRY_ALLOC(calloc(1, sizeof(*pass)));
    pass->bytes = sizeof(*pass);
    pass->public = (TaskPass){.time_ns = now_ns, .weight_ns = weight_ns, .is_slowed = is_slowed};
    take_requests(sampler);
    TRY(threads_scan(&sampler->threads, pass));
    pass->end_ns = monotonic_ns();
    stack_copier_start(&sampler->copier, pass,
                       QUEUE_STACKS_MAX_BYTES - MIN(queued, QUEUE_STACKS_MAX_BYTES));
    is_slowed &= !was_held_back; /* the budget logs that itself */
    if (is_slowed && !sampler->has_logged_slowing)
        log_info("with %zu threads, those that wait are sampled less often, to bound the cost",
                 pass->public.thread_count);
    sampler->has_logged_slowing |= is_slowed;
    queue_push(&sampler->copying, TAKE(pass));
    return 0;
}

static void publish_passes(TaskSampler *sampler, uint64_t now_ns)
{
    for (Pass *pass; (pass = sampler->copying.first);) {
        if (pass->copy_jobs > 0 && now_ns < pass->public.time_ns + COPY_DEADLINE_NS)
            return;
        stack_copier_abandon(&sampler->copier, queue_pop(&sampler->copying));
        VEC_FOREACH (data, &pass->data)
            if ((*data)->lacks_stack)
                threads_repeat(&sampler->threads, pass->samples.items[(*data)->index].sample.tid);
        pacer_charge(&sampler->pacer, pass->cost_ns);
        sampler->ready_bytes += pass->bytes;
        pthread_mutex_lock(&sampler->lock);
        queue_push(&sampler->ready, pass);
        pthread_mutex_unlock(&sampler->lock);
    }
}

static void log_failure(int error)
{
    if (error == -ENOBUFS)
        log_warning(error, "cannot sample the waiting threads until the earlier samples have been "
                           "counted; the daemon may be short of CPU time");
    else
        log_warning(error, "cannot sample the waiting threads for now: %m");
}

static void run_round(TaskSampler *sampler)
{
    mailbox_dispatch(sampler->mailbox);
    uint64_t now_ns = monotonic_ns();
    if (now_ns >= sampler->pacer.due_ns) {
        int r = take_pass(sampler, now_ns);
        if (r < 0 && !sampler->is_failing)
            log_failure(r);
        sampler->is_failing = r < 0;
    }
    publish_passes(sampler, now_ns);
}

static void sleep_until_due(TaskSampler *sampler)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t sleep_ns = MAX(sampler->pacer.due_ns, now_ns) - now_ns;
    if (pool_tend(sampler->copier.pool) || sampler->copying.first)
        sleep_ns = MIN(sleep_ns, POOL_STALL_NS);
    struct timespec timeout = timespec_from_ns(sleep_ns);
    ppoll(&(struct pollfd){mailbox_fd(sampler->mailbox), POLLIN, 0}, 1, &timeout, NULL);
}

static void *run(void *argument)
{
    TaskSampler *sampler = argument;
    pthread_setname_np(pthread_self(), "task-sampler");
    prctl(PR_SET_TIMERSLACK, 1); /* slack would wake it together with other sleepers */
    sampler->pacer = pacer_make(sampler->plan.frequency_hz, monotonic_ns(), hash_seed);
    for (uint64_t charged_ns = 0; !sampler->quits;) {
        run_round(sampler);
        uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        pacer_charge(&sampler->pacer,
                     cpu_ns - charged_ns + atomic_exchange(&sampler->owner_cost_ns, 0));
        charged_ns = cpu_ns;
        /* The dispatch may have swallowed the wake-up that came with it. */
        if (!sampler->quits)
            sleep_until_due(sampler);
    }
    return NULL;
}

/* The owner's side */

DEFINE_CLEANUP(TaskSampler, task_sampler_free)

static int open_source(TaskSampler *sampler)
{
    TaskQuery query = {.pid = sampler->plan.pid,
                       .own_pid = sampler->plan.own_pid,
                       .wants_targets = sampler->plan.wants_targets};
    syscalls_list_files(&query);
    TaskSource **source = &sampler->threads.source;
    Error *problem = &sampler->bpf_problem;
    int r = sampler->plan.avoids_bpf ? ERROR(problem, -ECANCELED, "BPF is turned off")
                                     : bpf_source_new(&query, source, problem);
    return r < 0 && r != -ENOMEM ? proc_source_new(&query, source) : r;
}

static int start(const TaskSamplerPlan *plan, TaskSampler **out)
{
    CLEANUP(task_sampler_freep) TaskSampler *sampler = TRY_ALLOC(calloc(1, sizeof(*sampler)));
    sampler->plan = *plan;
    plan_table_ref(plan->plans);
    sampler->threads.plan = &sampler->plan;
    sampler->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TRY(mailbox_new(&sampler->mailbox));
    TRY(open_source(sampler));
    TRY(stack_copier_init(&sampler->copier, plan, sampler->threads.source, sampler->mailbox));
    TRY(cpu_meter_create_thread(&sampler->thread, NULL, run, sampler));
    sampler->has_thread = true;
    *out = TAKE(sampler);
    return 0;
}

int task_sampler_new(const TaskSamplerPlan *plan, TaskSampler **out, Error *error)
{
    int r = start(plan, out);
    return r < 0 ? ERROR(error, r, "cannot sample the waiting threads: %m") : 0;
}

void task_sampler_stop(TaskSampler *sampler)
{
    sampler->quits = true;
    mailbox_wake(sampler->mailbox);
}

/* Returns false if the thread hangs. It then keeps the sampler, for good. */
static bool stop_thread(TaskSampler *sampler)
{
    task_sampler_stop(sampler);
    struct timespec deadline = timespec_from_ns(realtime_ns() + QUIT_TIMEOUT_NS);
    if (pthread_timedjoin_np(sampler->thread, NULL, &deadline) == 0)
        return true;
    pthread_detach(sampler->thread);
    return false;
}

void task_sampler_free(TaskSampler *sampler)
{
    if (!sampler || (sampler->has_thread && !stop_thread(sampler)))
        return;
    stack_copier_deinit(&sampler->copier);
    mailbox_free(sampler->mailbox);
    for (Pass *pass; (pass = queue_pop(&sampler->ready) ?: queue_pop(&sampler->copying));)
        pass_free(pass);
    pass_freep(&sampler->taken);
    VEC_DEINIT(&sampler->repeats);
    VEC_DEINIT(&sampler->spared);
    threads_deinit(&sampler->threads);
    if (sampler->threads.source)
        sampler->threads.source->free(sampler->threads.source);
    plan_table_unref(sampler->plan.plans);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

const char *task_sampler_bpf_problem(const TaskSampler *sampler)
{
    return sampler->bpf_problem.text[0] ? sampler->bpf_problem.text : NULL;
}

void task_sampler_slow_down(TaskSampler *sampler, bool slow)
{
    sampler->is_held_back = slow;
}

static void release_taken(TaskSampler *sampler)
{
    if (!sampler->taken)
        return;
    sampler->ready_bytes -= sampler->taken->bytes;
    pass_free(TAKE(sampler->taken));
    sampler->owner_cost_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - sampler->taken_cpu_ns;
}

uint64_t task_sampler_peek_ns(TaskSampler *sampler)
{
    release_taken(sampler);
    pthread_mutex_lock(&sampler->lock);
    uint64_t end_ns = sampler->ready.first ? sampler->ready.first->end_ns : UINT64_MAX;
    pthread_mutex_unlock(&sampler->lock);
    return end_ns;
}

/* Without memory the request is dropped, and the thread keeps the stack that it has. */
void task_sampler_report_again(TaskSampler *sampler, pid_t tid)
{
    pthread_mutex_lock(&sampler->lock);
    (void)VEC_PUSH(&sampler->repeats, (uint32_t)tid);
    pthread_mutex_unlock(&sampler->lock);
}

void task_sampler_stop_copying(TaskSampler *sampler, pid_t tid)
{
    pthread_mutex_lock(&sampler->lock);
    (void)VEC_PUSH(&sampler->spared, (uint32_t)tid);
    pthread_mutex_unlock(&sampler->lock);
}

const TaskPass *task_sampler_next(TaskSampler *sampler)
{
    release_taken(sampler);
    pthread_mutex_lock(&sampler->lock);
    sampler->taken = queue_pop(&sampler->ready);
    pthread_mutex_unlock(&sampler->lock);
    if (!sampler->taken)
        return NULL;
    sampler->taken_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return &sampler->taken->public;
}

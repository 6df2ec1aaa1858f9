/*
 * Threads are detached. The pool is freed by its owner or its last thread, whichever leaves last.
 */
#include "daemon/jobs/pool.h"

#include <pthread.h>
#include <signal.h>

#include "daemon/jobs/cpu-meter.h"

#define THREAD_STACK_BYTES (512 * KIB)

struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t work, thread_ended;
    const char *name;
    Mailbox *mailbox; /* NULL once the owner has left */
    JobQueue waiting;
    unsigned max_threads, threads, idle_threads;
    uint64_t progress_ns; /* when a job or a thread last started */
    bool closing;
    bool is_metered; /* the CPU meter was on for the thread that made it */
};

int thread_start_detached(void *(*function)(void *), void *argument)
{
    CLEANUP(pthread_attr_destroy) pthread_attr_t attributes = {0};
    sigset_t all;
    sigfillset(&all);
    TRY(-pthread_attr_init(&attributes));
    TRY(-pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
    TRY(-pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES));
    TRY(-pthread_attr_setsigmask_np(&attributes, &all));
    pthread_t thread;
    return cpu_meter_create_thread(&thread, &attributes, function, argument);
}

int pool_new(Pool **out, const char *name, unsigned max_threads, Mailbox *mailbox)
{
    Pool *pool = TRY_ALLOC(malloc(sizeof(*pool)));
    *pool = (Pool){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
        .name = name,
        .mailbox = mailbox,
        .max_threads = max_threads,
        .is_metered = cpu_meter_is_on(),
    };
    *out = pool;
    return 0;
}

static void unlock_and_leave(Pool *pool)
{
    bool last = !pool->mailbox && pool->threads == 0;
    pthread_mutex_unlock(&pool->lock);
    if (!last)
        return;
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->thread_ended);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

/* NULL ends the thread: the pool is closing, or another thread is idle already. */
static Job *wait_for_job(Pool *pool)
{
    while (!pool->waiting.first && !pool->closing && pool->idle_threads == 0) {
        pool->idle_threads++;
        pthread_cond_wait(&pool->work, &pool->lock);
        pool->idle_threads--;
    }
    pool->progress_ns = monotonic_ns();
    return job_queue_pop(&pool->waiting);
}

/* On a busy machine the owner takes this thread's CPU as it wakes, and then needs the lock. */
static void hand_back(Pool *pool, Job *job)
{
    Mailbox *mailbox = pool->mailbox;
    if (!mailbox_push(mailbox, job))
        return;
    pool->idle_threads++;
    pthread_mutex_unlock(&pool->lock);
    mailbox_signal(mailbox);
    pthread_mutex_lock(&pool->lock);
    pool->idle_threads--;
}

static void *serve(void *argument)
{
    Pool *pool = argument;
    pthread_setname_np(pthread_self(), pool->name);

    pthread_mutex_lock(&pool->lock);
    for (Job *job; (job = wait_for_job(pool));) {
        pthread_mutex_unlock(&pool->lock);
        if (job->run)
            job->run(job);
        pthread_mutex_lock(&pool->lock);
        if (pool->mailbox)
            hand_back(pool, job);
        else
            job->destroy(job);
    }
    pool->threads--;
    pthread_cond_signal(&pool->thread_ended);
    unlock_and_leave(pool);
    return NULL;
}

static void add_thread_if_needed(Pool *pool)
{
    if (!pool->waiting.first || pool->idle_threads > 0 || pool->threads == pool->max_threads)
        return;
    uint64_t now_ns = monotonic_ns();
    if (pool->threads > 0 && now_ns - pool->progress_ns < POOL_STALL_NS)
        return;

    bool was_on = cpu_meter_switch(pool->is_metered);
    if (thread_start_detached(serve, pool) == 0) {
        pool->threads++;
        pool->progress_ns = now_ns;
    }
    cpu_meter_switch(was_on);
}

void pool_submit_all(Pool *pool, JobQueue *jobs)
{
    if (!jobs->first)
        return;
    pthread_mutex_lock(&pool->lock);
    for (Job *job; (job = job_queue_pop(jobs));)
        job_queue_push(&pool->waiting, job);
    add_thread_if_needed(pool);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->work);
}

void pool_submit(Pool *pool, Job *job)
{
    JobQueue one = {0};
    job_queue_push(&one, job);
    pool_submit_all(pool, &one);
}

void pool_cancel(Pool *pool, bool (*matches)(const Job *job, void *context), void *context)
{
    JobQueue cancelled = {0};
    pthread_mutex_lock(&pool->lock);
    JobQueue all = TAKE(pool->waiting);
    for (Job *job; (job = job_queue_pop(&all));)
        job_queue_push(matches(job, context) ? &cancelled : &pool->waiting, job);
    pthread_mutex_unlock(&pool->lock);
    job_queue_destroy_all(&cancelled);
}

bool pool_tend(Pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    add_thread_if_needed(pool);
    /* An idle thread is about to take the first job, so nothing can hold that one up. */
    const Job *held_up = pool->waiting.first;
    if (held_up && pool->idle_threads > 0)
        held_up = held_up->next;
    bool may_need_more = held_up && pool->threads < pool->max_threads;
    pthread_mutex_unlock(&pool->lock);
    return may_need_more;
}

bool pool_free(Pool *pool, uint64_t grace_ns)
{
    if (!pool)
        return true;
    struct timespec deadline = timespec_from_ns(monotonic_ns() + grace_ns);

    pthread_mutex_lock(&pool->lock);
    JobQueue unstarted = TAKE(pool->waiting);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    while (pool->threads > 0 && pthread_cond_clockwait(&pool->thread_ended, &pool->lock,
                                                       CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    bool all_ended = pool->threads == 0;
    pool->mailbox = NULL;
    unlock_and_leave(pool);
    job_queue_destroy_all(&unstarted);
    return all_ended;
}

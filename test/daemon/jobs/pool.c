#include <poll.h>
#include <semaphore.h>

#include "common/base/clock.h"
#include "daemon/jobs/pool.h"
#include "support/unit.h"

typedef struct Probe {
    Job job;
    sem_t *gate; /* it stalls on this, if there is one */
    sem_t began, destroyed;
    int *finished; /* counts, on the owner's thread */
    int order;     /* among the finished, from 1 */
} Probe;

static void run_probe(Job *job)
{
    Probe *probe = CONTAINER_OF(job, Probe, job);
    sem_post(&probe->began);
    if (probe->gate)
        sem_wait(probe->gate);
}

static void finish_probe(Job *job)
{
    Probe *probe = CONTAINER_OF(job, Probe, job);
    probe->order = ++*probe->finished;
}

static void destroy_probe(Job *job)
{
    sem_post(&CONTAINER_OF(job, Probe, job)->destroyed);
}

static void submit(Pool *pool, Probe *probe, sem_t *gate, int *finished)
{
    *probe = (Probe){
        {run_probe, finish_probe, destroy_probe, false, NULL}, .gate = gate, .finished = finished};
    sem_init(&probe->began, 0, 0);
    sem_init(&probe->destroyed, 0, 0);
    pool_submit(pool, &probe->job);
}

static void await(Pool *pool, Mailbox *mailbox, const int *finished, int count)
{
    while (*finished < count) {
        poll(&(struct pollfd){mailbox_fd(mailbox), POLLIN, 0}, 1, 10);
        pool_tend(pool);
        mailbox_dispatch(mailbox);
    }
}

START_TEST(one_thread_keeps_the_order)
{
    Mailbox *mailbox;
    Pool *pool;
    OK(mailbox_new(&mailbox));
    OK(pool_new(&pool, "test", 1, mailbox));
    Probe probes[200];
    int finished = 0;
    for (size_t i = 0; i < ARRAY_LEN(probes); i++)
        submit(pool, &probes[i], NULL, &finished);
    await(pool, mailbox, &finished, ARRAY_LEN(probes));
    for (size_t i = 0; i < ARRAY_LEN(probes); i++)
        ck_assert_int_eq(probes[i].order, i + 1);
    ck_assert(pool_free(pool, 60 * NS_PER_S));
    mailbox_free(mailbox);
}

START_TEST(a_stalled_job_holds_up_no_other_and_is_abandoned_at_the_end)
{
    Mailbox *mailbox;
    Pool *pool;
    OK(mailbox_new(&mailbox));
    OK(pool_new(&pool, "test", 4, mailbox));
    sem_t gate;
    sem_init(&gate, 0, 0);
    Probe stalled;
    Probe other;
    int finished = 0;
    submit(pool, &stalled, &gate, &finished);
    sem_wait(&stalled.began);
    submit(pool, &other, NULL, &finished);
    await(pool, mailbox, &finished, 1);
    ck_assert_int_eq(other.order, 1);

    ck_assert(!pool_free(pool, NS_PER_MS));
    mailbox_free(mailbox);
    sem_post(&gate);
    sem_wait(&stalled.destroyed);
    ck_assert_int_eq(stalled.order, 0);
}

START_TEST(tending_as_asked_gets_a_job_past_several_stalls)
{
    Mailbox *mailbox;
    Pool *pool;
    Probe stalled[3];
    Probe last;
    OK(mailbox_new(&mailbox));
    OK(pool_new(&pool, "test", ARRAY_LEN(stalled) + 1, mailbox));
    sem_t gate;
    sem_init(&gate, 0, 0);
    int finished = 0;
    for (size_t i = 0; i < ARRAY_LEN(stalled); i++)
        submit(pool, &stalled[i], &gate, &finished);
    submit(pool, &last, NULL, &finished);
    while (pool_tend(pool))
        usleep(POOL_STALL_NS / NS_PER_US);
    sem_wait(&last.began);

    for (size_t i = 0; i < ARRAY_LEN(stalled); i++)
        sem_post(&gate);
    await(pool, mailbox, &finished, ARRAY_LEN(stalled) + 1);
    ck_assert(!pool_tend(pool));
    ck_assert(pool_free(pool, 60 * NS_PER_S));
    mailbox_free(mailbox);
}

START_TEST(a_signal_may_come_after_its_job_was_taken_or_the_mailbox_freed)
{
    Mailbox *late;
    OK(mailbox_new(&late));
    struct pollfd ready = {mailbox_fd(late), POLLIN, 0};
    ck_assert(mailbox_push(late, NULL));
    mailbox_dispatch(late);
    ck_assert(!mailbox_push(late, NULL));
    mailbox_signal(late);
    ck_assert_int_eq(poll(&ready, 1, 0), 1);
    mailbox_dispatch(late);
    ck_assert_int_eq(poll(&ready, 1, 0), 0);

    ck_assert(mailbox_push(late, NULL));
    mailbox_free(late);
    mailbox_signal(late);
}

UNIT_TESTS(a_signal_may_come_after_its_job_was_taken_or_the_mailbox_freed,
           one_thread_keeps_the_order, tending_as_asked_gets_a_job_past_several_stalls,
           a_stalled_job_holds_up_no_other_and_is_abandoned_at_the_end)

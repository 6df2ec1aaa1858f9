#include "daemon/jobs/loop-pool.h"

#include "common/base/clock.h"

#define STOP_GRACE_NS (5 * NS_PER_S)
#define TEND_AFTER_US 1000000

static int on_mail(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                   void *context)
{
    LoopPool *loop_pool = context;
    sd_event_source_set_enabled(loop_pool->tending, SD_EVENT_OFF);
    mailbox_dispatch(loop_pool->mailbox);
    return 0;
}

/* Repeats until a job finishes, as the pool may need a thread that it could not create before. */
static int on_tending(sd_event_source *source, UNUSED uint64_t now_us, void *pool)
{
    pool_tend(pool);
    return sd_event_source_set_time_relative(source, TEND_AFTER_US);
}

int loop_pool_init(LoopPool *loop_pool, sd_event *loop, const char *name, unsigned max_threads)
{
    TRY(mailbox_new(&loop_pool->mailbox));
    TRY(pool_new(&loop_pool->pool, name, max_threads, loop_pool->mailbox));
    TRY(sd_event_add_io(loop, &loop_pool->mail, mailbox_fd(loop_pool->mailbox), EPOLLIN, on_mail,
                        loop_pool));
    return sd_event_add_time(loop, &loop_pool->tending, CLOCK_MONOTONIC, UINT64_MAX, 0, on_tending,
                             loop_pool->pool);
}

void loop_pool_deinit(LoopPool *loop_pool)
{
    sd_event_source_disable_unref(loop_pool->mail);
    sd_event_source_disable_unref(loop_pool->tending);
    pool_free(loop_pool->pool, STOP_GRACE_NS);
    mailbox_free(loop_pool->mailbox);
    *loop_pool = (LoopPool){0};
}

void loop_pool_submit(LoopPool *loop_pool, Job *job)
{
    pool_submit(loop_pool->pool, job);
    sd_event_source_set_time_relative(loop_pool->tending, TEND_AFTER_US);
    sd_event_source_set_enabled(loop_pool->tending, SD_EVENT_ON);
}

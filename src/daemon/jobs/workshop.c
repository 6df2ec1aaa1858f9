#include "daemon/jobs/workshop.h"

#include "common/base/clock.h"

#define STOP_GRACE_NS (5 * NS_PER_S)
#define TEND_AFTER_US 1000000

static int on_mail(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                   void *context)
{
    Workshop *workshop = context;
    sd_event_source_set_enabled(workshop->tending, SD_EVENT_OFF);
    mailbox_dispatch(workshop->mailbox);
    return 0;
}

/* It runs until a job comes back, as the pool may need a thread that it could not make before. */
static int on_tending(sd_event_source *source, UNUSED uint64_t now_us, void *pool)
{
    pool_tend(pool);
    return sd_event_source_set_time_relative(source, TEND_AFTER_US);
}

int workshop_init(Workshop *workshop, sd_event *loop, const char *name, unsigned max_threads)
{
    TRY(mailbox_new(&workshop->mailbox));
    TRY(pool_new(&workshop->pool, name, max_threads, workshop->mailbox));
    TRY(sd_event_add_io(loop, &workshop->mail, mailbox_fd(workshop->mailbox), EPOLLIN, on_mail,
                        workshop));
    return sd_event_add_time(loop, &workshop->tending, CLOCK_MONOTONIC, UINT64_MAX, 0, on_tending,
                             workshop->pool);
}

void workshop_deinit(Workshop *workshop)
{
    sd_event_source_disable_unref(workshop->mail);
    sd_event_source_disable_unref(workshop->tending);
    pool_free(workshop->pool, STOP_GRACE_NS);
    mailbox_free(workshop->mailbox);
    *workshop = (Workshop){0};
}

void workshop_submit(Workshop *workshop, Job *job)
{
    pool_submit(workshop->pool, job);
    sd_event_source_set_time_relative(workshop->tending, TEND_AFTER_US);
    sd_event_source_set_enabled(workshop->tending, SD_EVENT_ON);
}

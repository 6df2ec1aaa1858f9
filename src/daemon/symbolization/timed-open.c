#include "daemon/symbolization/timed-open.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/jobs/detached.h"

struct TimedOpen {
    _Atomic unsigned references; /* the list's and the thread's */
    TimedOpenPlan plan;
    uint64_t deadline_ns;
    _Atomic int fd;
    int opened;     /* an eventfd */
    sem_t returned; /* the borrower is done, or has given up */
};

static void timed_open_unref(TimedOpen *open_job)
{
    if (--open_job->references > 0)
        return;
    closep(&open_job->opened);
    sem_destroy(&open_job->returned);
    free(open_job);
}

static void *run(void *pointer)
{
    TimedOpen *open_job = pointer;
    int fd = open_job->plan.open(open_job->plan.context);
    open_job->fd = fd;
    eventfd_write(open_job->opened, 1);
    TEMP_FAILURE_RETRY(sem_wait(&open_job->returned));
    closep(&fd);
    open_job->plan.destroy(open_job->plan.context);
    timed_open_unref(open_job);
    return NULL;
}

/* Drops the opens that have ended, and says whether too many of the rest are overdue. */
static bool is_clogged(TimedOpens *opens, uint64_t cause)
{
    size_t kept = 0, stuck = 0, stuck_alike = 0;
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < opens->count; i++) {
        TimedOpen *open_job = opens->items[i];
        if (open_job->references == 1) {
            timed_open_unref(open_job);
            continue;
        }
        opens->items[kept++] = open_job;
        stuck += open_job->deadline_ns <= now_ns;
        stuck_alike += open_job->deadline_ns <= now_ns && open_job->plan.cause == cause;
    }
    opens->count = kept;
    return stuck >= TIMED_OPENS_STUCK_MAX || stuck_alike >= TIMED_OPENS_STUCK_PER_CAUSE;
}

static int start(TimedOpens *opens, const TimedOpenPlan *plan, TimedOpen **out)
{
    if (is_clogged(opens, plan->cause))
        return -ETIMEDOUT;
    TRY(VEC_RESERVE(opens, 1));
    AUTO_CLOSE int opened = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    AUTO_FREE TimedOpen *open_job = malloc(sizeof(*open_job));
    if (!open_job)
        return -ENOMEM;
    *open_job = (TimedOpen){.references = 2,
                            .plan = *plan,
                            .deadline_ns = monotonic_ns() + (uint64_t)plan->timeout_ms * NS_PER_MS,
                            .fd = -ETIMEDOUT,
                            .opened = opened};
    sem_init(&open_job->returned, 0, 0);
    TRY(detached_start(run, open_job));
    take_fd(&opened);
    *out = opens->items[opens->count++] = TAKE(open_job);
    return 0;
}

int timed_opens_run(TimedOpens *opens, const TimedOpenPlan *plan, TimedOpenBorrower *borrow,
                    void *context)
{
    TimedOpen *open_job;
    int r = start(opens, plan, &open_job);
    if (r < 0) {
        plan->destroy(plan->context);
        return borrow(context, r);
    }
    struct pollfd events[] = {{.fd = open_job->opened, .events = POLLIN},
                              {.fd = plan->cancel_fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), plan->timeout_ms));
    r = borrow(context, open_job->fd);
    sem_post(&open_job->returned);
    return r;
}

void timed_opens_deinit(TimedOpens *opens)
{
    VEC_FOREACH (open_job, opens)
        timed_open_unref(*open_job);
    VEC_DEINIT(opens);
}

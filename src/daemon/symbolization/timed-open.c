#include "daemon/symbolization/timed-open.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/jobs/pool.h"

struct TimedOpen {
    _Atomic unsigned references; /* the list's and the thread's */
    TimedOpenPlan plan;
    uint64_t deadline_ns;
    _Atomic int fd;
    int opened;     /* an eventfd */
    sem_t returned; /* the borrower is done, or has given up */
};

static void timed_open_unref(TimedOpen *attempt)
{
    if (--attempt->references > 0)
        return;
    closep(&attempt->opened);
    sem_destroy(&attempt->returned);
    free(attempt);
}

static void *run(void *pointer)
{
    TimedOpen *attempt = pointer;
    int fd = attempt->plan.open(attempt->plan.context);
    attempt->fd = fd;
    eventfd_write(attempt->opened, 1);
    TEMP_FAILURE_RETRY(sem_wait(&attempt->returned));
    closep(&fd);
    attempt->plan.destroy(attempt->plan.context);
    timed_open_unref(attempt);
    return NULL;
}

/* Drops the opens that have ended, and says whether too many of the rest are overdue. */
static bool too_many_stuck(TimedOpens *opens, uint64_t cause)
{
    size_t kept = 0, stuck = 0, stuck_same_cause = 0;
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < opens->count; i++) {
        TimedOpen *attempt = opens->items[i];
        if (attempt->references == 1) {
            timed_open_unref(attempt);
            continue;
        }
        opens->items[kept++] = attempt;
        stuck += attempt->deadline_ns <= now_ns;
        stuck_same_cause += attempt->deadline_ns <= now_ns && attempt->plan.cause == cause;
    }
    opens->count = kept;
    return stuck >= TIMED_OPENS_STUCK_MAX || stuck_same_cause >= TIMED_OPENS_STUCK_PER_CAUSE;
}

static int start(TimedOpens *opens, const TimedOpenPlan *plan, TimedOpen **out)
{
    if (too_many_stuck(opens, plan->cause))
        return -ETIMEDOUT;
    TRY(VEC_RESERVE(opens, 1));
    AUTO_CLOSE int opened = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    AUTO_FREE TimedOpen *attempt = TRY_ALLOC(malloc(sizeof(*attempt)));
    *attempt = (TimedOpen){.references = 2,
                           .plan = *plan,
                           .deadline_ns = monotonic_ns() + (uint64_t)plan->timeout_ms * NS_PER_MS,
                           .fd = -ETIMEDOUT,
                           .opened = opened};
    sem_init(&attempt->returned, 0, 0);
    TRY(thread_start_detached(run, attempt));
    take_fd(&opened);
    *out = opens->items[opens->count++] = TAKE(attempt);
    return 0;
}

int timed_opens_run(TimedOpens *opens, const TimedOpenPlan *plan, TimedOpenBorrower *borrow,
                    void *context)
{
    TimedOpen *attempt;
    int r = start(opens, plan, &attempt);
    if (r < 0) {
        plan->destroy(plan->context);
        return borrow(context, r);
    }
    struct pollfd events[] = {{.fd = attempt->opened, .events = POLLIN},
                              {.fd = plan->cancel_fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), plan->timeout_ms));
    r = borrow(context, attempt->fd);
    sem_post(&attempt->returned);
    return r;
}

void timed_opens_deinit(TimedOpens *opens)
{
    VEC_FOREACH (attempt, opens)
        timed_open_unref(*attempt);
    VEC_DEINIT(opens);
}

#include "daemon/naming/errand.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/naming/detached.h"

struct Errand {
    _Atomic unsigned references; /* the list's and the thread's */
    ErrandPlan plan;
    uint64_t deadline_ns;
    _Atomic int fd;
    int opened;     /* an eventfd */
    sem_t returned; /* the borrower is done, or has given up */
};

static void errand_unref(Errand *errand)
{
    if (--errand->references > 0)
        return;
    closep(&errand->opened);
    sem_destroy(&errand->returned);
    free(errand);
}

static void *run(void *pointer)
{
    Errand *errand = pointer;
    int fd = errand->plan.open(errand->plan.context);
    errand->fd = fd;
    eventfd_write(errand->opened, 1);
    TEMP_FAILURE_RETRY(sem_wait(&errand->returned));
    closep(&fd);
    errand->plan.destroy(errand->plan.context);
    errand_unref(errand);
    return NULL;
}

/* Drops the errands that have ended, and says whether too many of the rest are overdue. */
static bool is_clogged(Errands *errands, uint64_t cause)
{
    size_t kept = 0, stuck = 0, stuck_alike = 0;
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < errands->count; i++) {
        Errand *errand = errands->items[i];
        if (errand->references == 1) {
            errand_unref(errand);
            continue;
        }
        errands->items[kept++] = errand;
        stuck += errand->deadline_ns <= now_ns;
        stuck_alike += errand->deadline_ns <= now_ns && errand->plan.cause == cause;
    }
    errands->count = kept;
    return stuck >= ERRANDS_STUCK_MAX || stuck_alike >= ERRANDS_STUCK_PER_CAUSE;
}

static int start(Errands *errands, const ErrandPlan *plan, Errand **out)
{
    if (is_clogged(errands, plan->cause))
        return -ETIMEDOUT;
    TRY(VEC_RESERVE(errands, 1));
    AUTO_CLOSE int opened = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    AUTO_FREE Errand *errand = malloc(sizeof(*errand));
    if (!errand)
        return -ENOMEM;
    *errand = (Errand){.references = 2,
                       .plan = *plan,
                       .deadline_ns = monotonic_ns() + (uint64_t)plan->timeout_ms * NS_PER_MS,
                       .fd = -ETIMEDOUT,
                       .opened = opened};
    sem_init(&errand->returned, 0, 0);
    TRY(detached_start(run, errand));
    take_fd(&opened);
    *out = errands->items[errands->count++] = TAKE(errand);
    return 0;
}

int errands_run(Errands *errands, const ErrandPlan *plan, ErrandBorrower *borrow, void *context)
{
    Errand *errand;
    int r = start(errands, plan, &errand);
    if (r < 0) {
        plan->destroy(plan->context);
        return borrow(context, r);
    }
    struct pollfd events[] = {{.fd = errand->opened, .events = POLLIN},
                              {.fd = plan->cancel_fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), plan->timeout_ms));
    r = borrow(context, errand->fd);
    sem_post(&errand->returned);
    return r;
}

void errands_deinit(Errands *errands)
{
    VEC_FOREACH (errand, errands)
        errand_unref(*errand);
    VEC_DEINIT(errands);
}

#include "daemon/symbolization/timed-call.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/jobs/pool.h"

struct TimedCall {
    _Atomic unsigned references; /* the caller's and the thread's */
    TimedCallPlan plan;
    uint64_t deadline_ns;
    _Atomic int result;
    int returned;   /* an eventfd */
    sem_t finished; /* the caller is done, or has given up */
    bool has_next;  /* read after `finished`: `plan` is a new one */
};

static void timed_call_unref(TimedCall *call)
{
    if (--call->references > 0)
        return;
    closep(&call->returned);
    sem_destroy(&call->finished);
    free(call);
}

static void *run(void *pointer)
{
    TimedCall *call = pointer;
    do {
        call->result = call->plan.run(call->plan.context);
        eventfd_write(call->returned, 1);
        TEMP_FAILURE_RETRY(sem_wait(&call->finished));
    } while (TAKE(call->has_next));
    if (call->plan.destroy)
        call->plan.destroy(call->plan.context);
    timed_call_unref(call);
    return NULL;
}

/* Drops the calls that have ended, and says whether too many of the rest are overdue. */
static bool too_many_stuck(TimedCalls *calls, uint64_t cause)
{
    size_t kept = 0, stuck = 0, stuck_same_cause = 0;
    uint64_t now_ns = monotonic_ns();
    for (size_t i = 0; i < calls->started.count; i++) {
        TimedCall *call = calls->started.items[i];
        if (call->references == 1) {
            timed_call_unref(call);
            continue;
        }
        calls->started.items[kept++] = call;
        stuck += call->deadline_ns <= now_ns;
        stuck_same_cause += call->deadline_ns <= now_ns && call->plan.cause == cause;
    }
    calls->started.count = kept;
    return stuck >= TIMED_CALLS_STUCK_MAX || stuck_same_cause >= TIMED_CALLS_STUCK_PER_CAUSE;
}

static void set_plan(TimedCall *call, const TimedCallPlan *plan)
{
    call->plan = *plan;
    call->deadline_ns = monotonic_ns() + (uint64_t)plan->timeout_ms * NS_PER_MS;
    call->result = -ETIMEDOUT;
}

static int start_thread(const TimedCallPlan *plan, TimedCall **out)
{
    AUTO_CLOSE int returned = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    AUTO_FREE TimedCall *call = TRY_ALLOC(malloc(sizeof(*call)));
    *call = (TimedCall){.references = 2, .returned = returned};
    set_plan(call, plan);
    sem_init(&call->finished, 0, 0);
    TRY(thread_start_detached(run, call));
    take_fd(&returned);
    *out = TAKE(call);
    return 0;
}

/* It leaves room for the call in `started`. */
static int start(TimedCalls *calls, const TimedCallPlan *plan, TimedCall **out)
{
    if (too_many_stuck(calls, plan->cause))
        return -ETIMEDOUT;
    TRY(VEC_RESERVE(&calls->started, 1));
    if (!plan->shares_thread || !calls->idle)
        return start_thread(plan, out);
    TimedCall *call = *out = TAKE(calls->idle);
    set_plan(call, plan);
    call->has_next = true;
    sem_post(&call->finished);
    return 0;
}

/* The call has returned. Its thread is left asleep, so the caller cleans up. */
static void keep_idle(TimedCalls *calls, TimedCall *call)
{
    eventfd_read(call->returned, &(eventfd_t){0});
    call->plan.destroy(call->plan.context);
    call->plan = (TimedCallPlan){0};
    calls->idle = call;
}

int timed_calls_run(TimedCalls *calls, const TimedCallPlan *plan, TimedCallFinish *finish,
                    void *context)
{
    TimedCall *call;
    int r = start(calls, plan, &call);
    if (r < 0) {
        plan->destroy(plan->context);
        return finish(context, r);
    }
    struct pollfd events[] = {{.fd = call->returned, .events = POLLIN},
                              {.fd = plan->cancel_fd, .events = POLLIN}};
    TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), plan->timeout_ms));
    r = finish(context, call->result);
    if (plan->shares_thread && (events[0].revents & POLLIN)) {
        keep_idle(calls, call);
    } else {
        calls->started.items[calls->started.count++] = call;
        sem_post(&call->finished);
    }
    return r;
}

void timed_calls_deinit(TimedCalls *calls)
{
    if (calls->idle) {
        sem_post(&calls->idle->finished);
        timed_call_unref(TAKE(calls->idle));
    }
    VEC_FOREACH (call, &calls->started)
        timed_call_unref(*call);
    VEC_DEINIT(&calls->started);
}

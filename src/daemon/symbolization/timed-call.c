#include "daemon/symbolization/timed-call.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/jobs/pool.h"

enum { IDLE_MAX = 3 }; /* for the daemon's rights and two users' */

/* A thread, and its latest call. */
struct TimedCall {
    _Atomic unsigned references; /* the caller's and the thread's */
    TimedCallPlan plan;
    uint64_t deadline_ns;
    _Atomic int result;
    int returned; /* an eventfd */
    sem_t woken;
    bool has_next;        /* read when woken: `plan` is a new one */
    _Atomic bool is_done; /* the call is cleaned up, and the thread sleeps */
    bool is_dismissed;    /* for the caller alone: the thread gets no further call */
    bool has_user;        /* these two are set before `returned` */
    User user;
};

static void timed_call_unref(TimedCall *call)
{
    if (--call->references > 0)
        return;
    closep(&call->returned);
    sem_destroy(&call->woken);
    free(call);
}

static bool await_next(TimedCall *call)
{
    TEMP_FAILURE_RETRY(sem_wait(&call->woken));
    return TAKE(call->has_next);
}

/*
 * After a call the thread sleeps twice. The first wake-up has it clean up, and the second brings
 * the next call or ends it. If the caller has cleaned up, the first may already bring the next
 * call.
 */
static void *run(void *pointer)
{
    TimedCall *call = pointer;
    for (bool has_next = true; has_next;) {
        int result = call->plan.run(call->plan.context);
        call->has_user = user_get_assumed(&call->user);
        call->result = result;
        eventfd_write(call->returned, 1);
        if (await_next(call))
            continue;
        if (call->plan.destroy)
            call->plan.destroy(call->plan.context);
        call->is_done = true;
        has_next = await_next(call);
    }
    timed_call_unref(call);
    return NULL;
}

/* The thread cleans up if need be, and ends. */
static void dismiss(TimedCall *call)
{
    call->is_dismissed = true;
    sem_post(&call->woken);
    sem_post(&call->woken);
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
        bool is_stuck = !call->is_done && call->deadline_ns <= now_ns;
        stuck += is_stuck;
        stuck_same_cause += is_stuck && call->plan.cause == cause;
    }
    calls->started.count = kept;
    return stuck >= TIMED_CALLS_STUCK_MAX || stuck_same_cause >= TIMED_CALLS_STUCK_PER_CAUSE;
}

static void set_plan(TimedCall *call, const TimedCallPlan *plan)
{
    call->plan = *plan;
    call->deadline_ns = monotonic_ns() + (uint64_t)plan->timeout_ms * NS_PER_MS;
    call->result = -ETIMEDOUT;
    call->is_done = false;
}

static int start_thread(const TimedCallPlan *plan, TimedCall **out)
{
    AUTO_CLOSE int returned = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    AUTO_FREE TimedCall *call = TRY_ALLOC(malloc(sizeof(*call)));
    *call = (TimedCall){.references = 2, .returned = returned};
    set_plan(call, plan);
    sem_init(&call->woken, 0, 0);
    TRY(thread_start_detached(run, call));
    take_fd(&returned);
    *out = TAKE(call);
    return 0;
}

static bool has_rights(const TimedCall *call, const User *user)
{
    return user ? call->has_user && user_equal(&call->user, user) : !call->has_user;
}

/* Finds an idle thread with these rights, or else makes room for another among the idle ones. */
static TimedCall *find_idle(const TimedCalls *calls, const User *user)
{
    size_t idle_count = 0;
    for (size_t i = calls->started.count; i-- > 0;) {
        TimedCall *call = calls->started.items[i];
        if (call->is_dismissed || !call->is_done)
            continue;
        if (has_rights(call, user))
            return call;
        if (++idle_count >= IDLE_MAX)
            dismiss(call);
    }
    return NULL;
}

static int start(TimedCalls *calls, const TimedCallPlan *plan, TimedCall **out)
{
    if (too_many_stuck(calls, plan->cause))
        return -ETIMEDOUT;
    TimedCall *idle = find_idle(calls, plan->user);
    if (!idle) {
        TRY(VEC_RESERVE(&calls->started, 1));
        TRY(start_thread(plan, out));
        return VEC_PUSH(&calls->started, *out);
    }
    set_plan(idle, plan);
    idle->has_next = true;
    sem_post(&idle->woken);
    *out = idle;
    return 0;
}

/* A call that failed has nothing to close, so its thread is left asleep. */
static void clean_up(TimedCall *call)
{
    eventfd_read(call->returned, &(eventfd_t){0});
    if (call->result >= 0 && !call->plan.caller_destroys) {
        sem_post(&call->woken);
        return;
    }
    TAKE(call->plan.destroy)(call->plan.context);
    call->is_done = true;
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
    if (events[0].revents & POLLIN)
        clean_up(call);
    else
        dismiss(call);
    return r;
}

void timed_calls_deinit(TimedCalls *calls)
{
    VEC_FOREACH (call, &calls->started) {
        dismiss(*call);
        timed_call_unref(*call);
    }
    VEC_DEINIT(&calls->started);
}

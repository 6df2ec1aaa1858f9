#include "daemon/service/schedule.h"

#include <sys/timerfd.h>

#include "common/base/log.h"

/* Hypervisors step a guest's clock by less than this all the time. */
#define JUMP_MIN_NS (250 * NS_PER_MS)

struct Schedule {
    sd_event_source *source;
    int timer_fd;
    const Clock *clock;
    void (*due)(void *context);
    void *context;
    uint64_t interval_ns, next_ns;
    uint64_t epoch_ns; /* the clock's, when the window began */
};

static uint64_t wall_clock_ns(const Schedule *schedule)
{
    const Clock *clock = schedule->clock;
    return clock->epoch_ns(clock) + clock->monotonic_ns(clock);
}

/* The kernel wakes such a timer when the clock is set, and also after a sleep. */
static int arm(Schedule *schedule, uint64_t now_ns)
{
    uint64_t interval_ns = schedule->interval_ns;
    schedule->next_ns = interval_ns > 0 ? (now_ns / interval_ns + 1) * interval_ns : 0;
    struct itimerspec when = {
        .it_value = timespec_from_ns(interval_ns > 0 ? schedule->next_ns : INT64_MAX)};
    int r = SYS(timerfd_settime(schedule->timer_fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                                &when, NULL));
    return r == -ECANCELED ? 0 : r;
}

int schedule_wake(Schedule *schedule, bool clock_was_set)
{
    uint64_t now_ns = wall_clock_ns(schedule);
    bool passed = schedule->next_ns > 0 && now_ns >= schedule->next_ns;
    TRY(arm(schedule, now_ns));

    int64_t jump_ns = (int64_t)(schedule->clock->epoch_ns(schedule->clock) - schedule->epoch_ns);
    bool jumped = clock_was_set && (uint64_t)llabs(jump_ns) >= JUMP_MIN_NS;
    if (jumped)
        log_info("the clock jumped by %+.1f s, or the machine slept; a new snapshot begins",
                 (double)jump_ns / (double)NS_PER_S);
    if (jumped || passed) {
        schedule->epoch_ns += (uint64_t)jump_ns;
        schedule->due(schedule->context);
    }
    return 0;
}

static int on_timer(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
    uint64_t expirations;
    bool was_set = read(fd, &expirations, sizeof(expirations)) < 0 && errno == ECANCELED;
    int r = schedule_wake(context, was_set);
    return r < 0 ? log_error(r, "cannot set the timer for snapshots: %m") : 0;
}

void schedule_free(Schedule *schedule)
{
    if (!schedule)
        return;
    sd_event_source_disable_unref(schedule->source);
    closep(&schedule->timer_fd);
    free(schedule);
}

DEFINE_CLEANUP(Schedule, schedule_free)

int schedule_new(Schedule **out, sd_event *loop, const Clock *clock, void (*due)(void *context),
                 void *context)
{
    CLEANUP(schedule_freep) Schedule *schedule = TRY_ALLOC(malloc(sizeof(*schedule)));
    *schedule = (Schedule){.timer_fd = -1,
                           .clock = clock,
                           .due = due,
                           .context = context,
                           .epoch_ns = clock->epoch_ns(clock)};
    schedule->timer_fd = TRY(SYS(timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)));
    TRY(sd_event_add_io(loop, &schedule->source, schedule->timer_fd, EPOLLIN, on_timer, schedule));
    TRY(sd_event_source_set_exit_on_failure(schedule->source, true));
    TRY(sd_event_source_set_priority(schedule->source, SD_EVENT_PRIORITY_IMPORTANT));
    TRY(arm(schedule, wall_clock_ns(schedule)));
    *out = TAKE(schedule);
    return 0;
}

int schedule_set_interval(Schedule *schedule, uint64_t interval_ns)
{
    if (interval_ns == schedule->interval_ns)
        return 0;
    schedule->interval_ns = interval_ns;
    return arm(schedule, wall_clock_ns(schedule));
}

uint64_t schedule_next_ns(const Schedule *schedule)
{
    return schedule->next_ns;
}

/* Time, as nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_from_ns(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

/* The clock of samples and deadlines. */
static inline uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* Since 1970, in UTC. */
static inline uint64_t realtime_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

/* What turns a time of `clock` into one since 1970. It holds also if the thread is preempted. */
uint64_t clock_epoch_ns(clockid_t clock);

/* A source of time for logic that tests must be able to drive. */
typedef struct Clock Clock;
struct Clock {
    uint64_t (*monotonic_ns)(const Clock *clock);
    uint64_t (*epoch_ns)(const Clock *clock); /* add it to a monotonic time for one since 1970 */
};

extern const Clock system_clock;

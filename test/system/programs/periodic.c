/*
 * periodic PERIOD_MS BUSY_MS RUNS: burns that much CPU time at each tick of a timer, and prints its
 * CPU seconds. It asks for real-time priority, so that it is on time on a busy machine too.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    double period = strtod(argv[1], NULL) / 1000, busy = strtod(argv[2], NULL) / 1000;
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});

    double start = seconds(CLOCK_MONOTONIC);
    for (long run = 1; run <= strtol(argv[3], NULL, 10); run++) {
        double due = start + (double)run * period;
        struct timespec tick = {(time_t)due, (long)((due - (double)(time_t)due) * 1e9)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, NULL);
        for (double end = seconds(CLOCK_MONOTONIC) + busy; seconds(CLOCK_MONOTONIC) < end;)
            continue;
    }
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}

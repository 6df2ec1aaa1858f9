/*
 * ticker: makes a system call that nothing else makes, 50 times a second, and prints the time
 * before and after each. Sampling its tracepoint gives samples whose true number is known.
 */
#include <sched.h>
#include <stdio.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(void)
{
    setlinebuf(stdout);
    for (;;) {
        struct timespec slice;
        double before = now();
        sched_rr_get_interval(0, &slice);
        printf("%.6f %.6f\n", before, now());
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
}

/* What the test programs in C share. */
#pragma once

#include <time.h>

#define BURN_SECONDS 0.08

/* Spends that much of the calling thread's CPU time. */
void burn(double seconds);

static inline double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

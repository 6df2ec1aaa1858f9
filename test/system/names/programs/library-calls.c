/* Burns time in calls of strlen(), clock_gettime() and malloc(). Build it with -fno-builtin. */
#include <stdlib.h>

#include "../../programs/plt.h"
#include "burn.h"

static void call_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
}

static void call_malloc(void)
{
    free(malloc(1));
}

static void repeat(void (*call)(void), double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (int i = 0; i < 2000; i++)
            call();
}

void burn(double seconds)
{
    linger_in_plt();
    repeat(call_clock, seconds / 2);
    repeat(call_malloc, seconds);
}

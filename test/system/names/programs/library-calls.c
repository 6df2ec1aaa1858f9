/* Burns time in calls of strlen(), clock_gettime() and malloc(). Build it with -fno-builtin. */
#include <stdlib.h>
#include <string.h>

#include "../../programs/plt.h"
#include "burn.h"

static volatile size_t sink;

static void call_strlen(void)
{
    evict_plt_slots();
    sink = strlen("");
}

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
    repeat(call_strlen, 3 * seconds);
    repeat(call_clock, seconds / 2);
    repeat(call_malloc, seconds);
}

/* Burns time in calls of strlen(), clock_gettime() and malloc(). Build it with -fno-builtin. */
#include <stdlib.h>
#include <string.h>

#include "burn.h"

static volatile size_t sink;

extern char _GLOBAL_OFFSET_TABLE_[];

/* A stub is one jump, which a sample may never hit unless its slot has to come from memory. */
static void evict_slots(void)
{
#ifdef __x86_64__
    for (int line = 0; line < 4; line++)
        __builtin_ia32_clflush(_GLOBAL_OFFSET_TABLE_ + 64 * line);
    __builtin_ia32_mfence();
#endif
}

static void call_strlen(void)
{
    evict_slots();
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

/* Burns time in a static function, which -DHOT can rename, and which follows an exported one. */
#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

static volatile unsigned long sink;

void exported(void);

void exported(void)
{
    sink = 0;
}

__attribute__((always_inline)) static inline void step(unsigned long i)
{
    sink = sink % (i | 1) + i; /* in step */
}

__attribute__((noinline)) static void HOT(void) /* defines hot */
{
    for (unsigned long i = 0; i < 50000; i++)
        step(i); /* in hot */
}

void burn(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        HOT();
}

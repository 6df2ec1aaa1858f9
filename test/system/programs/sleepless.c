/* To preload: nanosleep() tells standard error how long it was asked to sleep, and does not. */
#include <stdio.h>
#include <time.h>

int skip_sleep(const struct timespec *span, struct timespec *left) __asm__("nanosleep");

int skip_sleep(const struct timespec *span, struct timespec *left)
{
    (void)left;
    fprintf(stderr, "sleep %ld.%09ld\n", (long)span->tv_sec, span->tv_nsec);
    return 0;
}

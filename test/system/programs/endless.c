/*
 * endless SECONDS: spins in a function that no code calls directly and that never returns. So only
 * a table can say where its caller is.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

static void finish(int number)
{
    _exit(number != SIGPROF);
}

static void spin(void)
{
    for (volatile unsigned i = 0;; i++)
        continue;
}

static void (*volatile start)(void) = spin;

int main(int argc, char **argv)
{
    long microseconds = argc > 1 ? (long)(strtod(argv[1], NULL) * 1e6) : 1;
    struct itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    signal(SIGPROF, finish);
    setitimer(ITIMER_PROF, &timer, NULL);
    start();
    return 1;
}

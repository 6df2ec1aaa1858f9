/*
 * mix KIND SEED PROCS...: a periodic, bursty, forking or moving load. It joins the cgroup of the
 * first PROCS file, and a moving one visits them all. For each number of milliseconds on its input
 * it runs that long, and prints the nanoseconds of CPU time that the kernel counted in each cgroup.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define SECOND (1000 * MS)

static volatile unsigned long sink;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static long cpu_with_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return now(CLOCK_THREAD_CPUTIME_ID) + (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

static void burn(long ns)
{
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ns; now(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (unsigned long i = 0; i < 20000; i++)
            sink += i;
}

static void sleep_until(long ns)
{
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){ns / SECOND, ns % SECOND},
                    NULL);
}

static void join(const char *procs)
{
    FILE *file = fopen(procs, "w");
    if (!file || fputs("0", file) < 0 || fclose(file) != 0) {
        perror(procs);
        exit(1);
    }
}

static void step(const char *kind, long period)
{
    if (strcmp(kind, "periodic") == 0) {
        burn(period / 4);
        sleep_until((now(CLOCK_MONOTONIC) / period + 1) * period);
        return;
    }
    long ns = MS + random() % (strcmp(kind, "bursty") == 0 ? 80 * MS : 15 * MS);
    if (strcmp(kind, "forking") != 0) {
        burn(ns);
    } else if (fork() == 0) {
        burn(ns);
        _exit(0);
    } else {
        wait(NULL);
    }
    sleep_until(now(CLOCK_MONOTONIC) + random() % (3 * ns));
}

int main(int argc, char **argv)
{
    enum { CGROUPS_MAX = 8 };
    int cgroups = argc - 3;
    if (cgroups < 1 || cgroups > CGROUPS_MAX)
        return 2;
    srandom((unsigned)strtoul(argv[2], NULL, 10));
    long period = (long[]){10, 20, 50, 100}[random() % 4] * MS;
    long current = 0;
    join(argv[3]);

    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        long used[CGROUPS_MAX] = {0};
        long end = now(CLOCK_MONOTONIC) + strtol(line, NULL, 10) * MS;
        for (long before = cpu_with_children(); now(CLOCK_MONOTONIC) < end;) {
            if (cgroups > 1) {
                current = random() % cgroups;
                join(argv[3 + current]);
            }
            step(argv[1], period);
            long after = cpu_with_children();
            used[current] += after - before;
            before = after;
        }
        for (int i = 0; i < cgroups; i++)
            printf("%ld%c", used[i], i + 1 < cgroups ? ' ' : '\n');
        fflush(stdout);
    }
    return 0;
}

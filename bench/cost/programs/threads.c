/*
 * threads PARKED WAKING HZ: a server's threads. PARKED of them wait on a condition for good, in 16
 * different stacks, and WAKING more each wake HZ times a second. It prints a line once all run.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STACK_BYTES = 64 * 1024, DEPTH_MIN = 8, DEPTHS = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static long parked, pause_us;

static __attribute__((noinline)) long descend(long depth, long number)
{
    volatile long locals[32] = {depth};
    if (depth > 0)
        return descend(depth - 1, number) + locals[0];
    if (number < parked) {
        pthread_mutex_lock(&mutex);
        pthread_cond_wait(&never, &mutex);
    }
    while (usleep((useconds_t)pause_us) == 0)
        continue;
    return 0;
}

static void *run(void *argument)
{
    long number = *(long *)argument;
    *(long *)argument = descend(DEPTH_MIN + number % DEPTHS, number);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    parked = strtol(argv[1], NULL, 10);
    long count = parked + strtol(argv[2], NULL, 10);
    pause_us = 1000000 / strtol(argv[3], NULL, 10) - 1;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setguardsize(&attributes, 0); /* each guard would be a mapping */
    static long *numbers;
    numbers = calloc((size_t)count, sizeof(*numbers));
    for (long i = 0; i < count; i++) {
        numbers[i] = i;
        if (pthread_create(&(pthread_t){0}, &attributes, run, &numbers[i]) != 0)
            return 1;
    }
    puts("running");
    fflush(stdout);
    pause();
}

/* maze SECONDS: burns that much CPU time at the end of a new path of calls each time. */
#include <stdlib.h>
#include <time.h>

#ifndef DEPTH
#define DEPTH 100
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void wander(unsigned long path, int depth)
{
    if (depth == 0) {
        for (unsigned long i = 0; i < 20000; i++)
            sink += i;
    } else if (path >> (depth % 32) & 1) {
        wander(path, depth - 1);
        sink += 1;
    } else {
        wander(path, depth - 1);
        sink += 2;
    }
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    for (unsigned long path = 0; (double)clock() < seconds * CLOCKS_PER_SEC; path++)
        wander(path * 2654435761UL, DEPTH);
    return 0;
}

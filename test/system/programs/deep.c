/* deep SECONDS KILOBYTES: burns that much CPU time below that much stack. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void descend(int kilobytes, double seconds)
{
    volatile char room[1024];
    room[0] = 1;
    if (kilobytes > 0)
        descend(kilobytes - 1, seconds);
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        for (unsigned long i = 0; i < 200000; i++)
            sink += i;
    sink += room[0];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    descend((int)strtol(argv[2], NULL, 10), strtod(argv[1], NULL));
    return 0;
}

/* shares SECONDS: spends 60, 30 and 10% of that much CPU time in three functions. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

/* A chain of multiplications takes the same time wherever its loop happens to be aligned. */
#define BURNER(name)                                                                               \
    __attribute__((noinline)) static void name(unsigned long rounds)                               \
    {                                                                                              \
        unsigned long value = sink + __COUNTER__;                                                  \
        while (rounds-- > 0)                                                                       \
            value = value * value * value + 1;                                                     \
        sink = value;                                                                              \
    }

BURNER(sixty)
BURNER(thirty)
BURNER(ten)

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    for (unsigned long i = 0; (double)clock() < seconds * CLOCKS_PER_SEC; i++) {
        /* Uneven, so as not to keep step with the sampling. */
        unsigned long tenth = 20000 + i * 7919 % 20000;
        sixty(6 * tenth);
        thirty(3 * tenth);
        ten(tenth);
    }
    return 0;
}

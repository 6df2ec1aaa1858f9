/* spin [SECONDS]: burns that much CPU time in hot(). */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void hot(void)
{
    for (unsigned long i = 0; i < 200000; i++)
        sink += i;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        hot();
    return 0;
}

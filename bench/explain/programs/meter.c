/* Sorts readings twenty times a second. Release 2 sorts them by insertion. */

#include <stdlib.h>
#include <unistd.h>

#ifndef RELEASE
#define RELEASE 1
#endif

enum { COUNT = 12000 };

static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

__attribute__((noinline)) static void sort_readings(int *readings)
{
    if (RELEASE == 1) {
        qsort(readings, COUNT, sizeof *readings, compare);
        return;
    }
    for (int i = 1; i < COUNT; i++) {
        int reading = readings[i];
        int place = i;
        for (; place > 0 && readings[place - 1] > reading; place--)
            readings[place] = readings[place - 1];
        readings[place] = reading;
    }
}

int main(void)
{
    static int readings[COUNT];
    while (readings[0] >= 0) {
        for (int i = 0; i < COUNT; i++)
            readings[i] = (int)random();
        sort_readings(readings);
        usleep(50000);
    }
}

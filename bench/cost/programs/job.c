/* Works in libc for 50 ms of CPU time, prints a line, and stays. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(void)
{
    char text[64];
    while (clock() < CLOCKS_PER_SEC / 20)
        for (int i = 0; i < 1000; i++)
            snprintf(text, sizeof(text), "%f", strtod("1.5", NULL) * i);
    puts(text);
    fflush(stdout);
    pause();
}

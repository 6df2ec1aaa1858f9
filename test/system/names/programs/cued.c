/* Burns once for each line of input. With an argument, it burns that many seconds and ends. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

int main(int argc, char **argv)
{
    if (argc > 1) {
        burn(strtod(argv[1], NULL));
        return 0;
    }
    for (puts("ready"); fflush(stdout) == 0 && getchar() != EOF; puts("done"))
        burn(BURN_SECONDS);
    return 0;
}

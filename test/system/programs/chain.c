/*
 * chain CASE: spends a fifth of a second of CPU time in leaf(), on a stack that no copy holds
 * whole. It is to be built with frame pointers.
 */
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#define FRAME __attribute__((noinline, used)) static
#define BARRIER(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile sig_atomic_t is_handled;

FRAME void leaf(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

FRAME void work(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        leaf();
}

FRAME void large(void)
{
    char room[100000];
    BARRIER(room);
    work();
    BARRIER(room);
}

FRAME void descend(int levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        large();
    BARRIER(0);
}

/* The chain leads from here straight to main(), and lacks outer(). */
// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): only GCC builds this
__attribute__((optimize("omit-frame-pointer"))) FRAME void frameless(void)
{
    large();
    BARRIER(0);
}

FRAME void handler(int number)
{
    work();
    is_handled = number;
}

/* Its variable gives it a frame. */
FRAME void interrupted(void)
{
    for (volatile int seen = 0; !seen;)
        seen = is_handled;
}

FRAME void signalled(void)
{
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof(room)}, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    interrupted();
    BARRIER(0);
}

/* Gives samples that the copy does hold whole. */
FRAME void shallow(void)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

FRAME void outer(const char *name)
{
    if (strcmp(name, "shallow-first") == 0) {
        shallow();
        large();
    }
    if (strcmp(name, "descend") == 0)
        descend(40);
    if (strcmp(name, "frameless") == 0)
        frameless();
    if (strcmp(name, "signalled") == 0)
        signalled();
    BARRIER(0);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    outer(argv[1]);
    return 0;
}

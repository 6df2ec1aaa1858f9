#pragma once

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>

static const char *volatile plt_argument = "";
static volatile size_t plt_result;

#ifdef __x86_64__

static void *volatile *plt_slot;
static void *plt_target;

static void release_plt_slot(int signal_number)
{
    (void)signal_number;
    *plt_slot = plt_target;
}

/*
 * Spends some milliseconds of CPU time in strlen@plt. A stub is one jump, which on some processors
 * no sample ever hits, so it is made to jump to itself until a timer mends its slot.
 */
static inline void linger_in_plt(void)
{
    plt_result = strlen(plt_argument);

    char *stub;
    __asm__("lea strlen@PLT(%%rip), %0" : "=r"(stub));
    char *jump = stub;
    while (jump[0] != '\xff' || jump[1] != '\x25') /* jmp *OFFSET(%rip) */
        jump++;
    int32_t offset;
    memcpy(&offset, jump + 2, sizeof(offset));
    plt_slot = (void **)(jump + 2 + sizeof(offset) + offset);
    plt_target = *plt_slot;

    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = release_plt_slot}, NULL);
    *plt_slot = stub;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 10000}, NULL);
    plt_result = strlen(plt_argument);
}

#else

static inline void linger_in_plt(void)
{
    for (int i = 0; i < 5000; i++)
        plt_result = strlen(plt_argument);
}

#endif

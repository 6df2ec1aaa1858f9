/*
 * frames SECONDS CASE...: spends that much CPU time in each case, under frames that are hard to
 * unwind. With 0 seconds it goes through each case once, in as few instructions as it can.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plt.h"

/* The barrier after a call keeps it from becoming a jump, which would leave no frame. */
#define FRAME __attribute__((noinline, used)) static
#define BARRIER(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum { DEPTH = 300 };

static volatile unsigned long sink;
static volatile int rounds = 1, room_bytes = 200, depth = 3;

FRAME void leaf(void)
{
    for (int i = 0; i < 20 * rounds; i++)
        sink += i;
}

FRAME int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

FRAME void callback(void)
{
    int numbers[] = {3, 1, 4, 2};
    qsort(numbers, 4, sizeof(*numbers), compare);
    BARRIER(numbers);
}

FRAME void handler(int number)
{
    leaf();
    sink = number;
}

FRAME void signalled(void)
{
    raise(SIGUSR1);
    BARRIER(0);
}

FRAME void other_stack(void)
{
    raise(SIGUSR2);
    BARRIER(0);
}

FRAME void vdso(void)
{
    struct timespec now;
    for (int i = 0; i < rounds; i++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME void plt(void)
{
    if (rounds > 1)
        linger_in_plt();
    sink = strlen(plt_argument);
}

FRAME void variable(void)
{
    char *room = alloca(room_bytes);
    leaf();
    BARRIER(room);
}

/* Both kinds of array in one frame make gcc keep the CFA on the stack. */
FRAME void realigned(void)
{
    _Alignas(64) char aligned[64];
    char *room = alloca(room_bytes);
    variable();
    BARRIER(aligned);
    BARRIER(room);
}

FRAME void descend(int levels)
{
    if (levels > 1)
        descend(levels - 1);
    else
        leaf();
    BARRIER(0);
}

FRAME void recursion(void)
{
    descend(depth);
    BARRIER(0);
}

FRAME void huge(void)
{
    char room[100000];
    memset(room, 0, 64);
    BARRIER(room);
    leaf();
    BARRIER(room);
}

FRAME void kernel(void)
{
    for (int i = 0; i < rounds; i++)
        syscall(SYS_getppid);
}

FRAME void *worker(void *unused)
{
    for (int i = 0; i < 20; i++)
        leaf();
    return unused;
}

FRAME void thread(void)
{
    pthread_t id;
    if (pthread_create(&id, NULL, worker, NULL) != 0 || pthread_join(id, NULL) != 0)
        abort();
}

FRAME void spawn(void)
{
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    BARRIER(0);
}

#ifdef __x86_64__
/* As OpenSSL writes it: the old stack pointer lies above an array whose length is in %r9. */
void multiply(long rounds);
__asm__(".text\n .type multiply, @function\n multiply: .cfi_startproc\n"
        "mov %rsp, %rax\n .cfi_def_cfa %rax, 8\n"
        "mov $5, %r9\n sub $256, %rsp\n and $-128, %rsp\n mov %rax, 8(%rsp, %r9, 8)\n"
        ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8\n"
        "1: xor %eax, %eax\n dec %rdi\n jnz 1b\n"
        "mov 8(%rsp, %r9, 8), %rsp\n .cfi_def_cfa %rsp, 8\n"
        "ret\n .cfi_endproc\n .size multiply, . - multiply");
#else
#define multiply(rounds) leaf()
#endif

FRAME void assembly(void)
{
    multiply(20L * rounds);
    BARRIER(0);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"assembly", assembly},   {"callback", callback},       {"huge", huge},
    {"kernel", kernel},       {"other_stack", other_stack}, {"plt", plt},
    {"realigned", realigned}, {"recursion", recursion},     {"signalled", signalled},
    {"spawn", spawn},         {"thread", thread},           {"vdso", vdso},
};

FRAME void repeat(void (*run)(void), double seconds)
{
    clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
    do
        run();
    while (clock() < end);
}

int main(int argc, char **argv)
{
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);

    double seconds = strtod(argv[1], NULL);
    if (seconds > 0) {
        rounds = 5000;
        depth = DEPTH;
    }
    for (int word = 2; word < argc; word++)
        for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
            if (strcmp(argv[word], cases[i].name) == 0)
                repeat(cases[i].run, seconds);
    return 0;
}

/* generated KIND: main, outer and inner call x86-64 code of that kind, which calls leaf. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define CODE(text) text, sizeof(text) - 1

static const struct {
    const char *kind, *bytes;
    size_t size;
} codes[] = {
    /* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
    {"trampoline", CODE("\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3")},
    /* push %rbp; sub $16, %rsp; call *%rdi; add $16, %rsp; pop %rbp; ret */
    {"saves-rbp", CODE("\x55\x48\x83\xec\x10\xff\xd7\x48\x83\xc4\x10\x5d\xc3")},
    /* push %rax; call *%rdi; pop %rax; pop %rcx; jmp *%rcx */
    {"opaque", CODE("\x50\xff\xd7\x58\x59\xff\xe1")},
};

static void (*code)(void (*)(void));

__attribute__((noinline)) static void leaf(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

__attribute__((noinline)) static void inner(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        code(leaf);
}

__attribute__((noinline)) static void outer(void)
{
    inner();
}

int main(int argc, char **argv)
{
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; argc > 1 && i < sizeof(codes) / sizeof(codes[0]); i++)
        if (strcmp(argv[1], codes[i].kind) == 0)
            memcpy(code, codes[i].bytes, codes[i].size);
    outer();
    return 0;
}

/* A 32-bit x86 program without libc. It spins under a small frame, and then under a large one. */
#define FRAME __attribute__((noinline, used)) static
#define BARRIER(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

FRAME void leaf(void)
{
    for (volatile int i = 0; i < 100000000; i++)
        continue;
}

FRAME void small(void)
{
    leaf();
    BARRIER(0);
}

FRAME void large(void)
{
    char room[100000];
    BARRIER(room);
    leaf();
    BARRIER(room);
}

FRAME void outer(void)
{
    small();
    large();
    BARRIER(0);
}

__asm__(".text\n"
        ".globl _start\n"
        ".type _start, @function\n"
        "_start:\n"
        ".cfi_startproc\n"
        ".cfi_undefined eip\n"
        "call outer\n"
        "mov $1, %eax\n" /* exit(0) */
        "xor %ebx, %ebx\n"
        "int $0x80\n"
        ".cfi_endproc\n"
        ".size _start, . - _start\n");

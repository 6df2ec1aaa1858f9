/* Burns time in a copy of a function in anonymous memory, at an address that a JIT map can name. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "burn.h"

#define CODE_ADDRESS ((void *)0x200000000)
enum { CODE_BYTES = 4096 };

extern const char __start_loop[], __stop_loop[];

__attribute__((used, section("loop"))) static void count(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

/* Each call uses the next page, as a compiler that keeps compiling would. */
void burn(double seconds)
{
    static size_t page;
    char *code =
        mmap((char *)CODE_ADDRESS + CODE_BYTES * page++, CODE_BYTES,
             PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (code == MAP_FAILED)
        abort();
    memcpy(code, __start_loop, (uintptr_t)__stop_loop - (uintptr_t)__start_loop);
    __builtin___clear_cache(code, code + CODE_BYTES);
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        ((void (*)(void))code)();
}

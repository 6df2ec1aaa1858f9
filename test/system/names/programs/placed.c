/* Burns time in code that lies where $PLACE says. Generated code is listed in a perf map. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

extern const char __start_loop[], __stop_loop[];

static char *code, *text;
static size_t text_bytes, page;

__attribute__((used, noinline, section("loop"))) static void count(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

static bool is(const char *place)
{
    return strcmp(getenv("PLACE") ?: "", place) == 0;
}

static void generate(char *writable, const char *name)
{
    size_t size = (uintptr_t)__stop_loop - (uintptr_t)__start_loop;
    memcpy(writable, __start_loop, size);
    __builtin___clear_cache(code, code + size);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "a");
    fprintf(map, "%p %zx %s\n", code, size, name);
    fclose(map);
}

static int find_text(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
        uintptr_t start = object->dlpi_addr + p->p_vaddr;
        if (p->p_type == PT_LOAD && (uintptr_t)address - start < p->p_memsz) {
            text = (char *)(start & -page);
            text_bytes = (start % page + p->p_memsz + page - 1) & -page;
        }
    }
    return 0;
}

static void move_text(void)
{
    char *copy = mmap(NULL, text_bytes, RWX, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, text, text_bytes);
    if (mremap(copy, text_bytes, text_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
        mprotect(text, text_bytes, PROT_READ | PROT_EXEC) != 0)
        abort();
}

static void (*library_burn)(double);

__attribute__((constructor)) static void place_code(void)
{
    page = (size_t)getpagesize();
    if (is("memfd")) {
        int fd = memfd_create("code", 0);
        if (ftruncate(fd, (off_t)page) < 0)
            abort();
        code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
        generate(mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), "generated");
    } else if (is("forked")) {
        code = mmap(NULL, page, RWX, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        generate(code, "generated");
        if (fork() != 0)
            _exit(wait(NULL) < 0);
    } else if (is("moved-program")) {
        code = (char *)count;
        dl_iterate_phdr(find_text, code);
        move_text();
    } else {
        void *library = dlopen("./libhot.so", RTLD_NOW);
        code = dlsym(library, "burn");
        dl_iterate_phdr(find_text, code);
        if (is("moved-library")) {
            library_burn = (void (*)(double))code;
            move_text();
        } else {
            dlclose(library);
            if (mmap(text, text_bytes, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != text)
                abort();
            generate(code, "generated");
        }
    }
}

void burn(double seconds)
{
    if (library_burn)
        library_burn(seconds);
    else
        for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
            ((void (*)(void))code)();
}

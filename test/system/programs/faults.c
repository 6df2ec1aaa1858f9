/*
 * faults PAGES: starts a thread and a child, prints "ready", and waits for the end of its input.
 * Then these two, a new thread, a new child and the main thread each touch PAGES fresh pages.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) static void *touch(void *pages)
{
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = *(size_t *)pages * page;
    char *memory = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < size; i += page)
        ((volatile char *)memory)[i] = 1;
    munmap(memory, size);
    return NULL;
}

static pthread_t start_child_and_thread(size_t *pages)
{
    if (fork() == 0)
        _exit(touch(pages) != NULL);
    pthread_t thread;
    if (pthread_create(&thread, NULL, touch, pages) != 0)
        abort();
    return thread;
}

int main(int argc, char **argv)
{
    size_t pages = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    pthread_t early = start_child_and_thread(&pages);
    puts("ready");
    fflush(stdout);
    touch(&pages);
    pthread_join(early, NULL);
    pthread_join(start_child_and_thread(&pages), NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}

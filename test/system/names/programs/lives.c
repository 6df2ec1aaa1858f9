/* lives ACT [ARGUMENT...]: after a line of input, changes its mappings or its identity. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static void await_cue(void)
{
    puts("ready");
    if (fflush(stdout) != 0 || getchar() == EOF)
        exit(EXIT_FAILURE);
}

static void burn_in(void *library)
{
    void (*library_burn)(double) = library ? dlsym(library, "burn") : NULL;
    if (!library_burn)
        exit(EXIT_FAILURE);
    library_burn(BURN_SECONDS);
    printf("%p ", (void *)library_burn);
    dlclose(library);
}

static void *outlive_main_thread(void *library)
{
    await_cue();
    burn(BURN_SECONDS);
    burn_in(dlopen(library, RTLD_NOW));
    exit(EXIT_SUCCESS);
}

static int swap_libraries(char **paths)
{
    void *first = dlopen(paths[0], RTLD_NOW);
    await_cue();
    burn_in(first);
    burn_in(dlopen(paths[1], RTLD_NOW));
    return EXIT_SUCCESS;
}

static int fork_and_burn(void)
{
    await_cue();
    pid_t child = fork();
    if (child == 0) {
        burn(BURN_SECONDS);
        _exit(EXIT_SUCCESS);
    }
    printf("%d", child);
    return waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    const char *act = argc > 1 ? argv[1] : "";
    if (strcmp(act, "swap-libraries") == 0)
        return swap_libraries(argv + 2);
    if (strcmp(act, "fork") == 0)
        return fork_and_burn();
    if (strcmp(act, "exec") == 0) {
        await_cue();
        burn(BURN_SECONDS);
        execv(argv[2], argv + 2);
    }
    pthread_t thread;
    if (strcmp(act, "end-main-thread") == 0 &&
        pthread_create(&thread, NULL, outlive_main_thread, argv[2]) == 0)
        pthread_exit(NULL);
    return EXIT_FAILURE;
}

/*
 * Counts an event, page faults unless another is named, while it fills 16 MB of fresh memory.
 *
 *     cc libperfsnap-example.c $(pkg-config --cflags --libs perfsnap)
 */
#include <inttypes.h>
#include <perfsnap/pmc.h>
#include <stdio.h>
#include <stdlib.h>

static int fill_memory(size_t size)
{
    volatile char *memory = malloc(size);
    if (!memory)
        return -1;
    for (size_t i = 0; i < size; i++)
        memory[i] = 1;
    free((void *)memory);
    return 0;
}

static int count(pmc_session *session, const char *event)
{
    int pmc = PMC_ANY;
    struct pmc_reading reading;
    int id = pmc_allocate_process(session, event, 0, &pmc);
    if (id < 0 || pmc_start(session, id) < 0 || fill_memory(16 << 20) < 0 ||
        pmc_stop(session, id) < 0 || pmc_read(session, id, &reading) < 0)
        return -1;
    printf("%" PRIu64 " %s on counter %d, in %.1f ms of CPU time\n", reading.value, event, pmc,
           (double)reading.running_ns / 1e6);
    return pmc_release(session, id);
}

int main(int argc, char **argv)
{
    pmc_session *session;
    if (pmc_open(&session) < 0) {
        perror("cannot reach perfsnapd");
        return EXIT_FAILURE;
    }
    int result = count(session, argc > 1 ? argv[1] : "page-faults");
    if (result < 0) {
        char reason[512];
        fprintf(stderr, "%s\n", pmc_error(session, reason, sizeof(reason)));
    }
    pmc_close(session);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

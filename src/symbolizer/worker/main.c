/*
 * perfsnap-symbolizer: reads ELF, DWARF and JIT maps for perfsnapd. Standard input is their socket.
 */
#include <malloc.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/libraries.h"
#include "common/base/log.h"
#include "common/worker/sandbox.h"
#include "symbolizer/worker/server.h"

/* Past it the process ends, and the file goes without lines. */
#define MEMORY_MAX_BYTES (512 * MIB)

#define MMAP_THRESHOLD_BYTES MIB

/* Another build may read a file otherwise, so it has cache files of its own. 0 if not known. */
static uint64_t identify_build(void)
{
    struct stat self;
    if (stat("/proc/self/exe", &self) < 0)
        return 0;
    const uint64_t facts[] = {self.st_ino, (uint64_t)self.st_size, timespec_to_ns(self.st_mtim),
                              timespec_to_ns(self.st_ctim)};
    return stable_hash_bytes(facts, sizeof(facts)) | 1;
}

static int run(Error *error)
{
    struct stat input;
    if (fstat(STDIN_FILENO, &input) < 0 || !S_ISSOCK(input.st_mode))
        return ERROR(error, -ENOTSOCK,
                     "this program is started by perfsnapd; try perfsnap symbolize");

    /* Large blocks go back to the kernel when freed, and the rest when the cache is trimmed. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, MEMORY_MAX_BYTES);
    uint64_t build = identify_build();
    TRY(sandbox_enter(MEMORY_MAX_BYTES, error));
    libraries_release_pages();
    static Server server;
    server_init(&server, STDIN_FILENO, NEEDS_FILENO, build);
    int r = server_run(&server);
    server_deinit(&server);
    return r;
}

int main(void)
{
    Error error = {0};
    int r = run(&error);
    if (r < 0)
        log_error(r, "%s", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

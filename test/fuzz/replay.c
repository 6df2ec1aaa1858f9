/* Stands in for libFuzzer: gives a target each file that is named or lies in a named folder. */
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <string.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "fuzz.h"

#pragma weak LLVMFuzzerInitialize

#define INPUT_MAX_BYTES (16 * MIB) /* far above what a fuzzer writes; a larger file is an error */

DEFINE_CLEANUP(FTS, fts_close)

static int replay(const char *path)
{
    CLEANUP(buffer_deinit) Buffer input = {0};
    TRY(io_read_file(AT_FDCWD, path, INPUT_MAX_BYTES, &input));

    /* A copy with no room to spare, so that AddressSanitizer sees a read past its end. */
    AUTO_FREE uint8_t *exact = malloc(MAX(input.size, 1));
    if (!exact)
        return -ENOMEM;
    memcpy(exact, buffer_text(&input), input.size);

    fprintf(stderr, "replaying %s\n", path);
    LLVMFuzzerTestOneInput(exact, input.size);
    return 0;
}

static int replay_all(char **paths)
{
    CLEANUP(fts_closep) FTS *walk = fts_open(paths, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return log_error(negative_errno(), "cannot list the inputs: %m");

    bool found = false;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        int r = replay(entry->fts_path);
        if (r < 0)
            return log_error(r, "cannot read %s: %m", entry->fts_path);
        found = true;
    }
    return found ? 0 : log_error(-ENOENT, "the corpus is empty");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "Usage: %s FILE-OR-FOLDER...\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    return replay_all(argv + 1) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

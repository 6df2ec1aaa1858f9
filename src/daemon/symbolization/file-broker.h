/*
 * Opens the files that a symbolizer needs, and adds to the cache for it. Both can block for ever.
 *
 * Neither the symbolizer nor the file that names a path is trusted, and the daemon must not become
 * a confused deputy. So such a path is resolved inside the process's root, with the rights of its
 * user, and must lead to a regular file outside the kernel's file systems.
 */
#pragma once

#include "common/base/text.h"
#include "daemon/processes/pinned-file.h"

/* Once its folders are set, several threads may use it. */
typedef struct FileBroker {
    TextList debug_directories;
    char *cache_folder; /* or NULL; the broker frees it */
    _Atomic uint64_t bytes_until_pruning;
} FileBroker;

void file_broker_deinit(FileBroker *broker);

typedef struct FileNeed {
    Origin origin;
    const char *path;
} FileNeed;

/* Reads the body of a NEED_FILE, into which the path then points. */
int file_broker_read_need(const FileBroker *broker, const Buffer *body, FileNeed *out);

/*
 * `out_fd` gets a descriptor or a negative errno, and the file's author is merged into `author`.
 * It fails only if the calling thread has not got its own rights back, and must end.
 */
int file_broker_open(const FileBroker *broker, const PinnedFile *pinned, FileNeed need,
                     Author *author, int *out_fd);

/*
 * Carries out a STORE_RECORDS. `writer` is the author of all that the symbolizer has ever read.
 * Only a malformed message is a failure.
 */
int file_broker_store(FileBroker *broker, const PinnedFile *pinned, Author writer,
                      const Buffer *body);

/* The inside of a pinned file, for this folder alone. Nothing but `references` changes once opened.
 */
#pragma once

#include <sys/stat.h>

#include "common/worker/symbolizer-protocol.h"
#include "daemon/processes/pinned-file.h"
#include "daemon/processes/user.h"

struct PinnedFile {
    _Atomic unsigned references;
    FileIdentity id;
    char *module;
    const char *path; /* the end of `module` that lies under `root` */
    User user;

    /* Both are O_PATH or -1, so closing them asks no file system anything. */
    int file; /* for JIT code, the map as it was first seen */
    int root; /* for JIT code, the process's /tmp */

    uint32_t link_count;
    uid_t owner;
    char map_name[sizeof("perf-2147483647.map")];
};

DEFINE_CLEANUP(PinnedFile, pinned_file_unref)

int pinned_file_new(PinnedFile **out, PinnedKind kind, const char *module);

/* Opens /proc/PID with O_PATH. */
int task_open(pid_t pid);

/* Opens with O_PATH, by openat2() and its `resolve` flags. Never follows the links of /proc. */
int path_pin(int folder, const char *path, uint64_t resolve);

/* What the kernel remembers of a file. It asks no server. */
int path_stat(int fd, struct statx *out);

static inline uint64_t timestamp_ns(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

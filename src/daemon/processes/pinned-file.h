/*
 * A pinned file is what the symbolizer is asked about: a mapped file, a process's JIT code or
 * scripts, or the kernel. It holds an O_PATH descriptor, so the file can still be read after it is
 * deleted or its process has exited. It is reference-counted, and any thread may use it.
 */
#pragma once

#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/worker/symbolizer-protocol.h"
#include "daemon/processes/user.h"
#include "daemon/rings/record.h"

/* The files that may describe a process's JIT code, by JitSource. */
typedef struct PinnedJit {
    int files[JIT_SOURCE_COUNT]; /* O_PATH, as they were first seen; or a negative errno */
    char map_names[JIT_SOURCE_COUNT][sizeof("perf-2147483647.map")]; /* "" for a jitdump file */
    uint64_t started_ns[JIT_SOURCE_COUNT]; /* since 1970; an older file is not this writer's */

    /* The sampler's alone; see jit-time.h. */
    JitHistory history;
    uint64_t looked_ns;
    bool may_miss_maps;
} PinnedJit;

/* The most that a pinned file holds. */
enum {
    PINNED_FILE_DESCRIPTORS = 2,                   /* `file` and `root` */
    PINNED_JIT_DESCRIPTORS = 3 + JIT_SOURCE_COUNT, /* `root`, `memory`, `maps` and the sources */
};

/* Once it is opened, only `references`, `author` and the sampler's part of `jit` change. */
typedef struct PinnedFile {
    _Atomic unsigned references;
    FileIdentity id;
    char *module;
    const char *path; /* the end of `module` that lies under `root` */
    User user;

    /* Both are O_PATH or -1, so closing them sends no request to a file system. */
    int file;
    int root; /* for JIT code, the process's /tmp */

    /* /proc/PID/mem and maps, or -1. They read nothing after an exec or exit. */
    int memory, maps;

    uint32_t link_count;
    uid_t owner;
    _Atomic Author author; /* of the file, and of those that its names were read from */
    PinnedJit *jit;        /* or NULL */

    /* For scripts. */
    struct PinnedFile *runtime;
    RuntimeMapping runtime_mapping;
} PinnedFile;

/* A mapping of a file. The process may since have exited, or called exec. */
typedef struct MmapEvent {
    FileKey key;
    const char *path; /* as the kernel gave it, but without " (deleted)" */
    pid_t pid;
    pid_t tid;           /* the thread that mapped it, which may outlive the main one */
    pid_t ancestor;      /* the nearest living one, whose root it may have shared; or 0 */
    uint64_t start, end; /* runtime addresses */
    uint64_t seen_ns;    /* since 1970; a file changed after this is not the one that was mapped */
    bool mapped_later;   /* `seen_ns` is of an earlier mapping than this one */
} MmapEvent;

/*
 * These open files, and can block without limit. If the right file cannot be found they fail, and
 * never give another. -ESTALE means that it was found, but may have been written since it was
 * mapped.
 */
int pinned_file_open_mapped(PinnedFile **out, const MmapEvent *mapped);
int pinned_file_open_vdso(PinnedFile **out);   /* of 64-bit processes */
int pinned_file_open_kernel(PinnedFile **out); /* as it is now: open it again once modules change */

/* Opens the memory of whatever runs under `pid` now, which the caller has yet to confirm. */
int pinned_file_open_scripts(PinnedFile **out, const char *module, pid_t pid, PinnedFile *runtime,
                             RuntimeMapping mapping);

/* Makes one that refers to no file yet, with the rights of nobody. */
int pinned_file_new(PinnedFile **out, PinnedKind kind, const char *module);

PinnedFile *pinned_file_ref(PinnedFile *pinned);
void pinned_file_unref(PinnedFile *pinned); /* never blocks; takes NULL */

/* Closes its descriptors, which may block. Only the holder of the last reference may do so. */
void pinned_file_close(PinnedFile *pinned);
DEFINE_CLEANUP(PinnedFile, pinned_file_unref)

unsigned pinned_file_count_descriptors(const PinnedFile *pinned);

/*
 * Whether a new mapping of the file may hold other code, and so needs a new pinned file. That is so
 * after any change but its deletion. Older mappings should keep this pinned file: it still gives
 * names after a rename or chmod, and fails with -ESTALE once the content differs. Never blocks.
 */
bool pinned_file_has_changed(const PinnedFile *pinned);

/* Who could have written a file that a process of `user` led to. It may block. */
Author file_author(int fd, const User *user);

/* Who chose the files under a process's root folder: AUTHOR_ROOT or AUTHOR_IMAGE. */
Author root_folder_author(int root);

/* Differs after a boot, and after a module has come or gone. 0 on failure. */
uint64_t kernel_fingerprint(void);

/* Opens with O_PATH, by openat2() and its `resolve` flags. Never follows the links of /proc. */
int path_pin(int folder, const char *path, uint64_t resolve);

/* Opens /proc/PID with O_PATH. */
int task_open(pid_t pid);

/* Opens a mapped file with O_PATH, through its task or else by its path under `root`. */
int path_pin_mapped(int task, int root, const MmapEvent *mapped);

/* statx() from the kernel's cache, without asking a network or FUSE server. */
int path_stat(int fd, struct statx *out);

static inline uint64_t timestamp_ns(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

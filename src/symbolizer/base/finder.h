/* How the symbolizer gets files, as in its sandbox it can open none itself, and memory for them. */
#pragma once

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/uio.h>

#include "common/worker/symbolizer-protocol.h"

/* Memory that the open files share. All zeros is for a file that shares it with none. */
typedef struct SharedMemory {
    /* Frees what other files hold, as far as it takes for the caller to allocate `bytes`. */
    void (*make_room)(void *context, size_t bytes);
    void *context;
    size_t dwarf_max_bytes; /* for one file; 0 for DWARF_MAX_BYTES */
} SharedMemory;

typedef struct Finder {
    /* Returns a readable descriptor, or a negative errno. */
    int (*open)(void *context, Origin origin, const char *path);
    void *context;
    uint32_t debug_directory_count;
    const char *path; /* of the pinned file, under ORIGIN_PROCESS_ROOT */
    SharedMemory memory;
    Author author; /* of the pinned file */

    /* The cache on disk. With CACHE_NONE, the other two may be left out. */
    CacheAccess cache_access;
    uint64_t build; /* differs between builds of the symbolizer */
    void (*store)(void *context, const char *name, bool replaces, const struct iovec *parts,
                  size_t count);
} Finder;

static inline int finder_open(const Finder *finder, Origin origin, const char *path)
{
    return finder->open(finder->context, origin, path);
}

/* The same for a path that is made as by vprintf(). */
static inline PRINTF(3, 0) int finder_vopen(const Finder *finder, Origin origin, const char *format,
                                            va_list arguments)
{
    char path[PATH_MAX];
    int length = vsnprintf(path, sizeof(path), format, arguments);
    return length < PATH_MAX ? finder_open(finder, origin, path) : -ENAMETOOLONG;
}

/* The callback that opens files for the symbolizer, which in its sandbox can open none itself. */
#pragma once

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/worker/symbolizer-protocol.h"

typedef struct Finder {
    /* Returns a readable descriptor, or a negative errno. */
    int (*open)(void *context, Origin origin, const char *path);
    void *context;
    uint32_t debug_directory_count;
    const char *path; /* of the pinned file, under ORIGIN_PROCESS_ROOT */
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

/* The callback that opens files for the symbolizer, which in its sandbox can open none itself. */
#pragma once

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

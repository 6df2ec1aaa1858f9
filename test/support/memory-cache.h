/* A Finder whose cache on disk is one file in memory, whatever name is asked for. */
#pragma once

#include <sys/mman.h>

#include "common/base/io.h"
#include "symbolizer/base/finder.h"

typedef struct MemoryCache {
    int fd;
    unsigned store_count;
    int (*open_other)(Origin origin, const char *path);
} MemoryCache;

static inline void memory_cache_deinit(MemoryCache *cache)
{
    closep(&cache->fd);
}

static inline int memory_cache_open(void *context, Origin origin, const char *path)
{
    const MemoryCache *cache = context;
    return origin == ORIGIN_CACHE ? SYS(dup(cache->fd)) : cache->open_other(origin, path);
}

static inline void memory_cache_store(void *context, UNUSED const char *name, bool replaces,
                                      const struct iovec *parts, size_t count)
{
    MemoryCache *cache = context;
    if (replaces) {
        closep(&cache->fd);
        cache->fd = memfd_create("cache", MFD_CLOEXEC);
    }
    cache->store_count++;
    if (pwritev(cache->fd, parts, (int)count, lseek(cache->fd, 0, SEEK_END)) < 0)
        abort();
}

static inline Finder memory_cache_init(MemoryCache *cache, int (*open_other)(Origin, const char *))
{
    *cache = (MemoryCache){memfd_create("cache", MFD_CLOEXEC), .open_other = open_other};
    return (Finder){.open = memory_cache_open,
                    .context = cache,
                    .path = "/program",
                    .cache_access = CACHE_WRITE,
                    .build = 1,
                    .store = memory_cache_store};
}

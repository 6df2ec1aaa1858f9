/*
 * The worker's cache of modules, by the identity of their files. It is bounded in entries and in
 * bytes, and evicts the least recently used. It is in memory; cache-file.h has the one on disk.
 */
#pragma once

#include "symbolizer/modules/binary.h"
#include "symbolizer/modules/jit.h"
#include "symbolizer/modules/kernel.h"
#include "symbolizer/runtimes/reader.h"

/* The caller sets one of `binary`, `jit`, `kernel` and `reader`, and the cache frees it. */
typedef struct CacheEntry {
    FileIdentity id;
    uint64_t used_ns;
    bool pages_released;     /* none of its files' pages is resident */
    bool is_copy;            /* an earlier entry had the same size and fingerprint */
    bool was_closed_as_copy; /* see close_older_copies() */
    Binary *binary;
    Jit *jit;
    Kernel *kernel;
    RuntimeReader *reader;
    bool is_hidden;     /* a kernel that shows no addresses */
    bool is_recognized; /* a binary whose `runtime` has been set */
    Language runtime;
} CacheEntry;

/* All zeros is an empty cache. */
typedef struct Cache {
    VEC(CacheEntry) entries; /* the most recently used is last */
    SharedTables tables;
    uint64_t trim_due_ns; /* 0 for never */
    bool is_frequent;     /* the request under way is for rules or a runtime, as in every round */
} Cache;

void cache_deinit(Cache *cache);

/* Finds or adds an entry. It stays where it is until the next call. NULL if memory is short. */
CacheEntry *cache_get(Cache *cache, const FileIdentity *id);

/* Closes the entry's descriptors. A binary keeps its tables. */
void cache_forget(Cache *cache, const FileIdentity *id);

/* SharedMemory's make_room(), for the entry last got. The others may lose their binaries. */
void cache_make_room(void *context, size_t bytes);

/*
 * Trims the cache to its budgets, if that is due. Returns the milliseconds until it next is, or -1.
 */
int cache_trim(Cache *cache);

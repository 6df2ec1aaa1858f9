/*
 * What a symbolizer process knows of its pinned files, within bounds. The least recently used go
 * first.
 */
#pragma once

#include "symbolizer/modules/binary.h"
#include "symbolizer/modules/jit-map.h"
#include "symbolizer/modules/kernel.h"

/* The pointer for its kind is set by the user, and freed by the cache. */
typedef struct CacheEntry {
    FileIdentity id;
    uint64_t used_ns;
    bool pages_released; /* none of its files' pages is resident */
    Binary *binary;
    JitMap *jit_map;
    Kernel *kernel;
    bool is_hidden; /* a kernel that shows no addresses */
} CacheEntry;

/* All zeros is an empty cache. */
typedef struct Cache {
    VEC(CacheEntry) entries; /* the most recently used is last */
    uint64_t trim_due_ns;    /* 0 for never */
} Cache;

void cache_deinit(Cache *cache);

/* Finds or adds an entry. It stays where it is until the next call. NULL if memory is short. */
CacheEntry *cache_get(Cache *cache, const FileIdentity *id);

/* Closes the pinned file's files. A binary's tables stay. */
void cache_forget(Cache *cache, const FileIdentity *id);

/* Restores the bounds if that is due. Returns in how many milliseconds it next is, or -1. */
int cache_trim(Cache *cache);

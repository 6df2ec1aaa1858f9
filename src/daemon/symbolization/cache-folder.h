/*
 * The folder of the symbolizers' cache. The daemon opens and appends to its files, and never looks
 * inside one. A symbolizer chooses only the end of a name. The daemon puts the author before it, so
 * one author's records never reach another's files. These functions may block.
 */
#pragma once

#include "common/base/clock.h"
#include "common/worker/symbolizer-protocol.h"

/* Past these, the files that were used least recently go. */
#define CACHE_MAX_BYTES (256 * MIB)
enum { CACHE_MAX_FILES = 4096 };
#define CACHE_MAX_AGE_NS (30 * 86400 * NS_PER_S)

#define CACHE_FOLDER_NAME "cache"        /* in the state folder */
#define CACHE_KEEP_FREE_BYTES (32 * MIB) /* for spools and snapshots, whatever KeepFree= says */
#define CACHE_FILE_MAX_BYTES (64 * MIB)  /* a larger one gets no more records */

typedef struct CachePlace {
    const char *folder;
    Author author;
    const FileIdentity *pinned; /* of the file that the symbolizer was asked about */
    const char *name;           /* from the symbolizer */
} CachePlace;

/*
 * Returns a descriptor for reading. A folder or file that others own or may write is -EACCES,
 * and a kernel whose modules have changed since it was pinned is -ESTALE.
 */
int cache_folder_open(const CachePlace *place);

/* Makes the file and the folder, but not its parent. A disk that is nearly full is -ENOSPC. */
int cache_folder_append(const CachePlace *place, bool replaces, const void *data, size_t size);

/* Removes files until the rest fit `max_bytes` and the other bounds. */
int cache_folder_prune(const char *path, uint64_t max_bytes);

/*
 * Reads a perf map: a file of lines `START SIZE NAME`. The lines have no times, so each gets the
 * span in which it was written, as far as looks at the file's size and date tell.
 *
 * Memory holds only an index of the lines, and a name is read from the file when it is needed. A
 * file that has only grown is read from where the last read ended; after any other change the index
 * is built again.
 */
#pragma once

#include <sys/stat.h>

#include "common/profile/catalog.h"
#include "common/worker/jit-history.h"
#include "symbolizer/modules/jit-index.h"

/* A file that has grown by more than this since it was last read is read from its tail alone. */
#define JIT_BACKLOG_MAX_BYTES (64 * MIB)

/* All zeros is a map of which nothing has been read. */
typedef struct JitMap {
    JitIndex index;
    struct stat status;
    uint64_t read_bytes, read_hash, read_ns;
} JitMap;

/* Reads the new lines of the file, or all of them if it was rewritten. */
int jit_map_update(JitMap *map, int fd, const JitLooks *looks);

/* Returns the position of the entry's symbol, -ENOENT if its line is gone, or -ENOMEM. */
int jit_map_add_symbol(int fd, const JitEntry *entry, Catalog *catalog, uint32_t module);

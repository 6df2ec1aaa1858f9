/*
 * Symbolizes JIT code from a perf map: a file of lines `START SIZE NAME`. Where lines overlap, the
 * later one wins.
 *
 * Memory holds only an index from address ranges to the offsets of their lines, and a name is read
 * from the file when it is needed. A file that has only grown is read from where the last read
 * ended; after any other change the index is built again.
 */
#pragma once

#include "common/profile/catalog.h"
#include "symbolizer/base/spans.h"

/* 2 MB of index, and several times a large JVM's methods. Past it, the older half is dropped. */
enum { JIT_RANGES_MAX = 1 << 17 };

/* A file that has grown by more than this since it was last read is read from its tail alone. */
#define JIT_BACKLOG_MAX_BYTES (64 * MIB)

typedef struct JitMap JitMap;

int jit_map_new(JitMap **out);
void jit_map_free(JitMap *map);
DEFINE_CLEANUP(JitMap, jit_map_free)

size_t jit_map_bytes(const JitMap *map);

/*
 * Takes ownership of `fd`, the current map, and reads its new lines, or all of them if it was
 * rewritten. With a negative `fd`, it uses the file that it already has, if any.
 */
int jit_map_update(JitMap *map, int fd);

/* Adds a location for each address, named or not. Returns 0 or -ENOMEM. */
int jit_map_symbolize(JitMap *map, const uint64_t *runtime_addresses, size_t count,
                      Catalog *catalog, uint32_t *out_locations);

/*
 * The names of generated code, from a file of lines `START SIZE NAME`. A later line wins over an
 * earlier one. The names stay in the file, and only new lines are read as it grows.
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
 * Takes over `fd`, the map as it is now, and reads what is new in it, or all if it was rewritten.
 * With a negative `fd`, it goes on with the file that it has, if any.
 */
int jit_map_update(JitMap *map, int fd);

/* Adds a location for each address, named or not. Returns 0 or -ENOMEM. */
int jit_map_symbolize(JitMap *map, const uint64_t *runtime_addresses, size_t count,
                      Catalog *catalog, uint32_t *out_locations);

/*
 * Symbolizes the JIT code of one process, from its jitdump file and its perf map, and from those of
 * the processes that it was forked from. Where it cannot be told which entry held at a sample's
 * time, there is no name.
 */
#pragma once

#include "common/profile/catalog.h"
#include "common/worker/jit-history.h"
#include "symbolizer/modules/jit-dump.h"

typedef struct Jit Jit;

int jit_new(Jit **out);
void jit_free(Jit *jit);
DEFINE_CLEANUP(Jit, jit_free)

size_t jit_bytes(const Jit *jit);

/*
 * Takes ownership of `fd`, the source's current file, and reads what is new in it. With a negative
 * `fd`, it uses the file that it already has, if any.
 */
int jit_update(Jit *jit, JitSource source, int fd, const JitHistory *history);

/* Adds a location for each address at its time, named or not. Returns 0 or -ENOMEM. */
int jit_symbolize(const Jit *jit, const uint64_t *addresses, const JitTime *times, size_t count,
                  Catalog *catalog, uint32_t *out_locations);

/*
 * Sets `function` to the one that lay at an address, or to a size of 0. Of one in a perf map, only
 * the start and size are known. `function` is all zeros, or the last result since jit_update(),
 * which is not read again if it is the same. Returns whether it changed.
 */
bool jit_find_function(const Jit *jit, uint64_t address, const JitTime *time,
                       JitFunction *function);

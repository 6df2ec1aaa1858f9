/*
 * Blocks of processes' memory that outlive their request, each with the time of its copy. A block
 * also holds bytes that change, so only a reader knows for which reads an old copy will do.
 */
#pragma once

#include "common/base/map.h"

enum { KEPT_BLOCKS_MAX = 512 }; /* of all processes together; then they start anew */

/* All zeros is none. */
typedef struct KeptBlocks {
    Map blocks;
} KeptBlocks;

typedef struct BlockKey {
    const void *owner; /* the reader of the process */
    uint64_t runtime_address;
} BlockKey;

void kept_blocks_deinit(KeptBlocks *kept);

/* NULL unless it was copied after `since_ns`. The bytes last until the next put. */
const uint8_t *kept_blocks_find(const KeptBlocks *kept, BlockKey key, uint64_t since_ns);

/* Adds or replaces NEED_PAGE_BYTES bytes, which were copied at `copied_ns` or later. */
int kept_blocks_put(KeptBlocks *kept, BlockKey key, const uint8_t *bytes, uint64_t copied_ns);

#include "symbolizer/runtimes/kept-blocks.h"

#include <string.h>

#include "common/worker/symbolizer-protocol.h"

typedef struct KeptBlock {
    BlockKey key;
    uint64_t copied_ns;
    uint8_t bytes[NEED_PAGE_BYTES];
} KeptBlock;

void kept_blocks_deinit(KeptBlocks *kept)
{
    MAP_FOREACH (KeptBlock, block, &kept->blocks)
        free(block);
    map_deinit(&kept->blocks);
    *kept = (KeptBlocks){0};
}

static uint64_t hash_of(BlockKey key)
{
    return hash_pair((uintptr_t)key.owner, key.runtime_address);
}

const uint8_t *kept_blocks_find(const KeptBlocks *kept, BlockKey key, uint64_t since_ns)
{
    const KeptBlock *block = map_get(&kept->blocks, hash_of(key));
    bool is_found =
        block && block->key.owner == key.owner && block->key.runtime_address == key.runtime_address;
    return is_found && block->copied_ns > since_ns ? block->bytes : NULL;
}

int kept_blocks_put(KeptBlocks *kept, BlockKey key, const uint8_t *bytes, uint64_t copied_ns)
{
    AUTO_FREE KeptBlock *block = map_remove(&kept->blocks, hash_of(key));
    if (kept->blocks.entries.count == KEPT_BLOCKS_MAX)
        kept_blocks_deinit(kept);
    if (!block)
        block = TRY_ALLOC(malloc(sizeof(*block)));
    block->key = key;
    block->copied_ns = copied_ns;
    memcpy(block->bytes, bytes, sizeof(block->bytes));
    TRY(map_put(&kept->blocks, hash_of(key), block));
    block = NULL;
    return 0;
}

#include "daemon/tracing/reaches.h"

enum { BLOCK_BYTES = 256 }; /* holds a few rows, and a long row spans a few */

void reaches_deinit(Reaches *reaches)
{
    VEC_DEINIT(&reaches->all);
    index_deinit(&reaches->by_block);
}

size_t reaches_bytes(const Reaches *reaches)
{
    return VEC_BYTES(&reaches->all) + index_bytes(&reaches->by_block);
}

void reaches_add(Reaches *reaches, uint32_t file, uint64_t offset, const UnwindRow *row)
{
    uint64_t first = offset - MIN(offset, row->bytes_before);
    uint64_t last = offset + MIN(UINT64_MAX - offset, row->bytes_after);
    if (first == last || reaches_find(reaches, file, offset) ||
        VEC_PUSH(&reaches->all, (Reach){first, (uint32_t)(last - first + 1), file, row->rule}) < 0)
        return;
    for (uint64_t block = first / BLOCK_BYTES; block <= last / BLOCK_BYTES; block++)
        (void)index_add(&reaches->by_block, hash_pair(file, block), reaches->all.count - 1);
}

const UnwindRule *reaches_find(const Reaches *reaches, uint32_t file, uint64_t offset)
{
    uint64_t hash = hash_pair(file, offset / BLOCK_BYTES);
    INDEX_FOREACH (i, &reaches->by_block, hash) {
        const Reach *reach = &reaches->all.items[i];
        if (reach->file == file && offset - reach->first_offset < reach->size_bytes)
            return &reach->rule;
    }
    return NULL;
}

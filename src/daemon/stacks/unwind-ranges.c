#include "daemon/stacks/unwind-ranges.h"

enum { BLOCK_BYTES = 256 }; /* holds a few rows, and a long row spans a few */

void unwind_ranges_deinit(UnwindRanges *ranges)
{
    VEC_DEINIT(&ranges->all);
    index_deinit(&ranges->by_block);
}

size_t unwind_ranges_bytes(const UnwindRanges *ranges)
{
    return VEC_BYTES(&ranges->all) + index_bytes(&ranges->by_block);
}

void unwind_ranges_add(UnwindRanges *ranges, uint32_t file, uint64_t offset, const UnwindRow *row)
{
    uint64_t first = offset - MIN(offset, row->bytes_before);
    uint64_t last = offset + MIN(UINT64_MAX - offset, row->bytes_after);
    if (first == last || unwind_ranges_find(ranges, file, offset) ||
        VEC_PUSH(&ranges->all,
                 (UnwindRange){first, (uint32_t)(last - first + 1), file, row->rule}) < 0)
        return;
    for (uint64_t block = first / BLOCK_BYTES; block <= last / BLOCK_BYTES; block++)
        (void)index_add(&ranges->by_block, hash_pair(file, block), ranges->all.count - 1);
}

const UnwindRule *unwind_ranges_find(const UnwindRanges *ranges, uint32_t file, uint64_t offset)
{
    uint64_t hash = hash_pair(file, offset / BLOCK_BYTES);
    INDEX_FOREACH (i, &ranges->by_block, hash) {
        const UnwindRange *range = &ranges->all.items[i];
        if (range->file == file && offset - range->first_offset < range->size_bytes)
            return &range->rule;
    }
    return NULL;
}

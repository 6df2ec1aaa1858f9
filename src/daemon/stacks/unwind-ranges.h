/*
 * The stretches of files over which an unwind rule is known to hold. Most addresses that are new
 * lie in one, and then their samples need not wait for the symbolizer. All zeros is none.
 */
#pragma once

#include "common/base/index.h"
#include "common/unwind/rule.h"

typedef struct UnwindRange {
    uint64_t first_offset;
    uint32_t size_bytes;
    uint32_t file; /* a File's id */
    UnwindRule rule;
} UnwindRange;

typedef struct UnwindRanges {
    VEC(UnwindRange) all;
    Index by_block; /* each is filed under every block of its file that it touches */
} UnwindRanges;

void unwind_ranges_deinit(UnwindRanges *ranges);
size_t unwind_ranges_bytes(const UnwindRanges *ranges);

/* Takes the answer for an offset. Without memory, it keeps less or nothing of it. */
void unwind_ranges_add(UnwindRanges *ranges, uint32_t file, uint64_t offset, const UnwindRow *row);

/* NULL where no rule is known. The pointer holds until the next addition. */
const UnwindRule *unwind_ranges_find(const UnwindRanges *ranges, uint32_t file, uint64_t offset);

/*
 * The addresses of the scopes in a split unit. No linker sees such a unit, so it holds only indexes
 * into tables that stay with its skeleton, and libdw follows those only in files that it opened.
 */
#pragma once

#include "symbolizer/base/spans.h"
#include "symbolizer/dwarf/split-file.h"

typedef struct SplitRanges {
    const SplitUnit *unit;
    Dwarf_Half version;
    uint8_t address_bytes, offset_bytes;
    uint64_t base_address;
    Cursor addresses; /* the skeleton's part of .debug_addr */
    Cursor lists; /* the skeleton's part of .debug_ranges, or the unit's lists past their header */
    AddressRange code;
} SplitRanges;

/* `file` is the one that holds the skeleton. */
SplitRanges split_ranges_of(const SplitUnit *unit, const DwarfFile *file, Dwarf_Die *skeleton,
                            AddressRange code);

/* Adds a scope's ranges that lie in the code, up to any damage. Returns 0 or -ENOMEM. */
int split_ranges_add(const SplitRanges *ranges, Dwarf_Die *die, uint32_t value, Spans *out);

/* Where functions begin and end, by .eh_frame, which stripping leaves in place. */
#pragma once

#include "symbolizer/base/spans.h"
#include "symbolizer/elf/elf-file.h"

/* All zeros is a table that has not been read. It lasts until the file is closed. */
typedef struct FrameBounds {
    bool is_read;
    const ElfFile *file;
    Elf_Data *eh_frame;
    uint64_t eh_frame_address;
    Cursor search_table; /* in .eh_frame_hdr */
    uint64_t search_table_address;
    Spans functions; /* only without a search table, as in static programs */
    bool ends_early; /* `functions` stops at an entry that libdw cannot read */
} FrameBounds;

void frame_bounds_deinit(FrameBounds *bounds);

/* Does nothing if it is already read. Returns 0 or -ENOMEM. */
int frame_bounds_read(FrameBounds *bounds, const ElfFile *file);

/* The last function that starts at or below the address; empty if there is none. */
AddressRange frame_bounds_before(const FrameBounds *bounds, uint64_t elf_address);

/* Whether the entry that may cover the address cannot be read. Its instructions are not run. */
bool frame_bounds_is_damaged_at(const FrameBounds *bounds, uint64_t elf_address);

/* Where the first function above the address starts, or UINT64_MAX. */
uint64_t frame_bounds_next_start(const FrameBounds *bounds, uint64_t elf_address);

/*
 * A file's DWARF, read one compilation unit at a time as addresses fall in them.
 *
 * A unit is found by .debug_aranges, or after a miss there by the ranges of all remaining units. It
 * is then copied into a compact Unit that does not point into libdw. So libdw's far larger state
 * can be closed at any time, and is opened again when another unit is needed.
 *
 * Each step's memory is estimated from sizes in headers before the step is taken. A file or unit
 * that would not fit gives lines without inlined functions, or failing that no lines, and this is
 * remembered. It depends on the file alone, as other files are evicted to make room.
 */
#pragma once

#include "common/base/map.h"
#include "symbolizer/base/finder.h"
#include "symbolizer/dwarf/unit.h"

/* All zeros is an index of which nothing is read. */
typedef struct DwarfIndex {
    DwarfFile file, alt;
    const InflatedSections *known_sections; /* of `file`, or NULL; the caller's to set */
    Package package;
    AddressRange code;
    uint64_t libdw_used_ns;
    size_t libdw_bytes;

    bool is_unreadable;
    bool has_lines_only;    /* .debug_info is too large, so the units are bare line tables */
    FileProblem problem;    /* the last one met */
    uint64_t search_due_ns; /* for a split or alternate file that was missing, or 0 */
    enum { LISTED_NOTHING, LISTED_ARANGES, LISTED_ALL } listed;
    Spans ranges;   /* each value is an index into `offsets` */
    U64Vec offsets; /* of the units' root entries, or of their line tables */
    Map units;      /* by offset */
    size_t unit_bytes;
    Strings strings;
} DwarfIndex;

void dwarf_index_deinit(DwarfIndex *index);
void dwarf_index_close_libdw(DwarfIndex *index);

/* Not counting `libdw_bytes`. */
size_t dwarf_index_bytes(const DwarfIndex *index);

/*
 * `file` must be the same each time. Gives a unit that lasts until the next call, or NULL outside
 * any. Returns 0 or -ENOMEM.
 */
int dwarf_index_find_unit(DwarfIndex *index, const Finder *finder, const ElfFile *file,
                          uint64_t elf_address, const Unit **out);

#include "symbolizer/dwarf/split-ranges.h"

#include <dwarf.h>

enum { LISTS_HEADER_BYTES = 12, LISTS_HEADER_64_BYTES = 20 };

/* The state of reading one scope's ranges. */
typedef struct Reader {
    const SplitRanges *ranges;
    Cursor in;
    uint64_t base;
    uint32_t value;
    Spans *out;
} Reader;

static Cursor skeleton_part(const DwarfSection *section, Dwarf_Die *skeleton, unsigned base_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    dwarf_formudata(dwarf_attr(skeleton, base_name, &attribute), &offset);
    return cursor_from(section->bytes, offset);
}

SplitRanges split_ranges_of(const SplitUnit *unit, const DwarfFile *file, Dwarf_Die *skeleton,
                            AddressRange code)
{
    SplitRanges ranges = {.unit = unit, .code = code};
    dwarf_cu_info(unit->root.cu, &ranges.version, NULL, NULL, NULL, NULL, &ranges.address_bytes,
                  &ranges.offset_bytes);
    dwarf_lowpc(skeleton, &ranges.base_address);
    ranges.addresses = skeleton_part(
        &file->sections[DEBUG_ADDR], skeleton,
        dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    ranges.lists =
        ranges.version < 5
            ? skeleton_part(&file->sections[DEBUG_RANGES], skeleton, DW_AT_GNU_ranges_base)
            : cursor_from(unit->range_lists,
                          ranges.offset_bytes == 8 ? LISTS_HEADER_64_BYTES : LISTS_HEADER_BYTES);
    return ranges;
}

static uint64_t take_number(Reader *reader)
{
    return cursor_number(&reader->in, UINT64_MAX);
}

static uint64_t take_address(Reader *reader)
{
    return cursor_unsigned(&reader->in, reader->ranges->address_bytes);
}

/* 0 for a bad index, as for code that the linker discarded. */
static uint64_t address_at(const SplitRanges *ranges, uint64_t index)
{
    return cursor_element(ranges->addresses, index, ranges->address_bytes);
}

static uint64_t take_indexed_address(Reader *reader)
{
    return address_at(reader->ranges, take_number(reader));
}

static int add(const Reader *reader, uint64_t start, uint64_t end)
{
    return !reader->in.failed && range_has(reader->ranges->code, start)
               ? spans_add(reader->out, start, end, reader->value)
               : 0;
}

static int add_dwarf4_list(Reader *reader)
{
    uint64_t base_marker = reader->ranges->address_bytes == 4 ? UINT32_MAX : UINT64_MAX;
    for (;;) {
        uint64_t start = take_address(reader), end = take_address(reader);
        if (start == 0 && end == 0)
            return 0;
        if (start == base_marker)
            reader->base = end;
        else
            TRY(add(reader, reader->base + start, reader->base + end));
    }
}

/* Offsets from the base of discarded code could reach into the code that was kept. */
static int add_dwarf5_list(Reader *reader)
{
    for (bool is_discarded = false;;) {
        uint64_t start, end;
        switch (cursor_unsigned(&reader->in, 1)) {
        case DW_RLE_base_addressx:
            reader->base = take_indexed_address(reader);
            is_discarded = reader->base == 0;
            continue;
        case DW_RLE_startx_endx:
            start = take_indexed_address(reader);
            end = take_indexed_address(reader);
            break;
        case DW_RLE_startx_length:
            start = take_indexed_address(reader);
            end = start + take_number(reader);
            break;
        case DW_RLE_offset_pair:
            start = reader->base + take_number(reader);
            end = reader->base + take_number(reader);
            if (is_discarded)
                continue;
            break;
        default: /* the end, or a plain address, which no linker has filled in */
            return 0;
        }
        TRY(add(reader, start, end));
    }
}

/* The index or offset that an attribute holds, which libdw would follow. UINT64_MAX for none. */
static uint64_t raw_value(const SplitRanges *ranges, const Dwarf_Attribute *attribute)
{
    Cursor entries = ranges->unit->entries;
    Cursor in = cursor_from(entries, (uintptr_t)attribute->valp - (uintptr_t)entries.next);
    uint64_t value = UINT64_MAX;
    unsigned form = attribute->form;
    bool is_old_offset = ranges->version < 4 && (form == DW_FORM_data4 || form == DW_FORM_data8);
    if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index || form == DW_FORM_rnglistx)
        value = cursor_number(&in, UINT64_MAX);
    else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
        value = cursor_unsigned(&in, form - DW_FORM_addrx1 + 1);
    else if (form == DW_FORM_sec_offset || is_old_offset)
        value = cursor_unsigned(&in, ranges->offset_bytes);
    return in.failed ? UINT64_MAX : value;
}

static int add_list(Reader *reader, const Dwarf_Attribute *attribute)
{
    const SplitRanges *ranges = reader->ranges;
    uint64_t value = raw_value(ranges, attribute);
    if (ranges->version < 5) {
        reader->in = cursor_from(ranges->lists, value);
        return add_dwarf4_list(reader);
    }
    reader->in =
        attribute->form == DW_FORM_rnglistx
            ? cursor_from(ranges->lists,
                          cursor_element(ranges->lists, value, ranges->offset_bytes) ?: UINT64_MAX)
            : cursor_from(ranges->unit->range_lists, value);
    return add_dwarf5_list(reader);
}

int split_ranges_add(const SplitRanges *ranges, Dwarf_Die *die, uint32_t value, Spans *out)
{
    Reader reader = {.ranges = ranges, .base = ranges->base_address, .value = value, .out = out};
    Dwarf_Attribute list, low, high;
    if (dwarf_attr(die, DW_AT_ranges, &list))
        return add_list(&reader, &list);
    if (!dwarf_attr(die, DW_AT_low_pc, &low) || !dwarf_attr(die, DW_AT_high_pc, &high))
        return 0;
    uint64_t start = address_at(ranges, raw_value(ranges, &low));
    uint64_t end_index = raw_value(ranges, &high);
    if (end_index != UINT64_MAX)
        return add(&reader, start, address_at(ranges, end_index));
    Dwarf_Word size;
    return dwarf_formudata(&high, &size) == 0 ? add(&reader, start, start + size) : 0;
}

#include "symbolizer/elf/frame-bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/base/sort.h"

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

/* .eh_frame_hdr as every linker writes it. Its addresses count from its own start. */
static const uint8_t usual_header[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                       DW_EH_PE_datarel | DW_EH_PE_sdata4};
enum { HEADER_BYTES = 12 };
enum { COLUMN_FUNCTION, COLUMN_FDE, COLUMN_COUNT };

/* Compilers use the fixed-size formats alone. */
static uint64_t read_encoded(const FrameBounds *bounds, Cursor *in, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(in, elf_file_is_32_bit(bounds->file) ? 4 : 8);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int64_t)(int32_t)cursor_u32(in);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

/* The pointer encoding that a CIE sets for its FDEs. */
static uint8_t address_encoding(const FrameBounds *bounds, Dwarf_Off cie_offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(bounds->file->header.e_ident, bounds->eh_frame, true, cie_offset, &next,
                       &entry) != 0 ||
        !dwarf_cfi_cie_p(&entry))
        return DW_EH_PE_omit;

    Cursor in = cursor_of(entry.cie.augmentation_data,
                          entry.cie.augmentation_data ? entry.cie.augmentation_data_size : 0);
    for (const char *letter = entry.cie.augmentation; *letter; letter++) {
        uint8_t encoding = strchr("LPR", *letter) ? (uint8_t)cursor_unsigned(&in, 1) : 0;
        if (*letter == 'R')
            return in.failed ? DW_EH_PE_omit : encoding;
        if (*letter == 'P')
            read_encoded(bounds, &in, encoding);
    }
    return DW_EH_PE_absptr;
}

/* The range of the FDE at `offset`; empty for a CIE. `*out_next` is 0 after the last entry. */
static AddressRange read_entry(const FrameBounds *bounds, Dwarf_Off offset, Dwarf_Off *out_next)
{
    Dwarf_CFI_Entry entry;
    if (offset >= bounds->eh_frame->d_size ||
        dwarf_next_cfi(bounds->file->header.e_ident, bounds->eh_frame, true, offset, out_next,
                       &entry) != 0) {
        *out_next = 0;
        return (AddressRange){0};
    }
    if (dwarf_cfi_cie_p(&entry) || entry.fde.end < entry.fde.start ||
        entry.fde.CIE_pointer >= bounds->eh_frame->d_size)
        return (AddressRange){0};

    uint8_t encoding = address_encoding(bounds, entry.fde.CIE_pointer);
    Cursor in = cursor_of(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
    uint64_t start = read_encoded(bounds, &in, encoding);
    uint64_t size = read_encoded(bounds, &in, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        start += bounds->eh_frame_address +
                 (uint64_t)(entry.fde.start - (const uint8_t *)bounds->eh_frame->d_buf);
    else if ((encoding & BASE_MASK) != DW_EH_PE_absptr)
        return (AddressRange){0};
    return in.failed || start == 0 ? (AddressRange){0} : (AddressRange){start, start + size};
}

static int sort_entries(FrameBounds *bounds)
{
    Dwarf_Off offset = 0, last, next;
    do {
        last = offset;
        AddressRange function = read_entry(bounds, offset, &offset);
        TRY(spans_add(&bounds->functions, function.start, function.end, 0));
    } while (offset != 0);
    Dwarf_CFI_Entry entry;
    bounds->ends_early = last < bounds->eh_frame->d_size &&
                         dwarf_next_cfi(bounds->file->header.e_ident, bounds->eh_frame, true, last,
                                        &next, &entry) < 0;
    return spans_sort(&bounds->functions);
}

static bool use_search_table(FrameBounds *bounds)
{
    GElf_Shdr header;
    if (!elf_file_find_section(bounds->file, ".eh_frame_hdr", &header))
        return false;
    Cursor in = elf_file_section_bytes(bounds->file, &header);
    if (in.left < HEADER_BYTES || memcmp(in.next, usual_header, sizeof(usual_header)) != 0)
        return false;
    cursor_take(&in, HEADER_BYTES - sizeof(uint32_t));
    uint64_t bytes = (uint64_t)cursor_u32(&in) * COLUMN_COUNT * sizeof(int32_t);
    bounds->search_table = cursor_of(in.next, MIN(bytes, in.left));
    bounds->search_table_address = header.sh_addr;
    return true;
}

int frame_bounds_read(FrameBounds *bounds, const ElfFile *file)
{
    if (bounds->is_read)
        return 0;
    frame_bounds_deinit(bounds);
    GElf_Shdr header = {0};
    bounds->file = file;
    bounds->eh_frame = elf_rawdata(elf_file_find_section(file, ".eh_frame", &header), NULL);
    bounds->eh_frame_address = header.sh_addr;
    if (bounds->eh_frame && bounds->eh_frame->d_buf && !use_search_table(bounds))
        TRY(sort_entries(bounds));
    bounds->is_read = true;
    return 0;
}

void frame_bounds_deinit(FrameBounds *bounds)
{
    VEC_DEINIT(&bounds->functions);
    *bounds = (FrameBounds){0};
}

static size_t row_count(const FrameBounds *bounds)
{
    return bounds->search_table.left / (COLUMN_COUNT * sizeof(int32_t));
}

/* `row` is below row_count(). */
static uint64_t cell(const FrameBounds *bounds, size_t row, size_t column)
{
    int32_t distance;
    memcpy(&distance, bounds->search_table.next + (row * COLUMN_COUNT + column) * sizeof(distance),
           sizeof(distance));
    return bounds->search_table_address + (uint64_t)distance;
}

static size_t rank_in_table(const FrameBounds *bounds, uint64_t elf_address)
{
    return PARTITION_POINT(i, row_count(bounds), cell(bounds, i, COLUMN_FUNCTION) <= elf_address);
}

AddressRange frame_bounds_before(const FrameBounds *bounds, uint64_t elf_address)
{
    size_t rank = spans_rank(&bounds->functions, elf_address);
    if (rank > 0)
        return (AddressRange){bounds->functions.items[rank - 1].start,
                              span_end(&bounds->functions.items[rank - 1])};
    rank = rank_in_table(bounds, elf_address);
    if (rank == 0)
        return (AddressRange){0};
    Dwarf_Off next;
    return read_entry(bounds, cell(bounds, rank - 1, COLUMN_FDE) - bounds->eh_frame_address, &next);
}

bool frame_bounds_is_damaged_at(const FrameBounds *bounds, uint64_t elf_address)
{
    size_t rank = rank_in_table(bounds, elf_address);
    if (rank == 0)
        return bounds->ends_early;
    return frame_bounds_before(bounds, elf_address).start !=
           cell(bounds, rank - 1, COLUMN_FUNCTION);
}

uint64_t frame_bounds_next_start(const FrameBounds *bounds, uint64_t elf_address)
{
    size_t rank = spans_rank(&bounds->functions, elf_address);
    if (rank < bounds->functions.count)
        return bounds->functions.items[rank].start;
    rank = rank_in_table(bounds, elf_address);
    return rank < row_count(bounds) ? cell(bounds, rank, COLUMN_FUNCTION) : UINT64_MAX;
}

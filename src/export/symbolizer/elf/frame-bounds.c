#include "export/symbolizer/elf/frame-bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

typedef struct Section {
    const ElfFile *file;
    Elf_Data *data;
    uint64_t address;
} Section;

/* Compilers use the fixed-size formats alone. */
static uint64_t read_encoded(const Section *section, Cursor *in, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(in, section->file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8);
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

/* How the entries that share a common entry write their addresses. */
static uint8_t address_encoding(const Section *section, Dwarf_Off common_offset)
{
    Dwarf_CFI_Entry entry;
    Dwarf_Off next;
    if (dwarf_next_cfi(section->file->header.e_ident, section->data, true, common_offset, &next,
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
            read_encoded(section, &in, encoding);
    }
    return DW_EH_PE_absptr;
}

static int add_function(const Section *section, const Dwarf_FDE *entry, uint8_t encoding,
                        Spans *out)
{
    Cursor in = cursor_of(entry->start,
                          entry->end > entry->start ? (size_t)(entry->end - entry->start) : 0);
    uint64_t start = read_encoded(section, &in, encoding);
    uint64_t size = read_encoded(section, &in, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        start +=
            section->address + (uint64_t)(entry->start - (const uint8_t *)section->data->d_buf);
    else if ((encoding & BASE_MASK) != DW_EH_PE_absptr)
        return 0;
    return in.failed || start == 0 ? 0 : spans_add(out, start, start + size, 0);
}

int frame_bounds_read(const ElfFile *file, Spans *out)
{
    GElf_Shdr header = {0};
    Elf_Data *data = elf_rawdata(elf_file_find_section(file, ".eh_frame", &header), NULL);
    Section section = {file, data, header.sh_addr};
    if (!data || !data->d_buf)
        return 0;

    Dwarf_Off common_offset = (Dwarf_Off)-1;
    uint8_t encoding = DW_EH_PE_omit;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next;
         dwarf_next_cfi(file->header.e_ident, data, true, offset, &next, &entry) == 0;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry))
            continue;
        if (entry.fde.CIE_pointer != common_offset)
            encoding = address_encoding(&section, entry.fde.CIE_pointer);
        common_offset = entry.fde.CIE_pointer;
        TRY(add_function(&section, &entry.fde, encoding, out));
    }
    return spans_sort(out);
}

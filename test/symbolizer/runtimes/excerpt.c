#include "excerpt.h"

#include "common/base/text.h"

enum { BYTECODE_SIZES_BYTES = 1024 };

static void keep(const ElfFile *file, const void *bytes, size_t size, uint8_t *out)
{
    memcpy(out + ((const uint8_t *)bytes - file->bytes), bytes, size);
}

static bool is_wanted(const char *name)
{
    return text_after(name, "v8dbg_") || text_after(name, "_ZN2v88internal7Version") ||
           text_after(name, "gHotSpotVM");
}

/* The symbols move to the start of their table. Their names and values stay in place. */
static void keep_exports(const ElfFile *file, GElf_Shdr *table, uint8_t *out)
{
    Cursor symbols = elf_file_section_bytes(file, table);
    Cursor names = elf_file_section_by_name(file, ".dynstr");
    table->sh_size = 0;
    while (symbols.left >= sizeof(GElf_Sym)) {
        GElf_Sym symbol;
        cursor_read(&symbols, &symbol, sizeof(symbol));
        const char *name = (const char *)names.next + symbol.st_name;
        if (symbol.st_name >= names.left || !is_wanted(name))
            continue;
        memcpy(out + table->sh_offset + table->sh_size, &symbol, sizeof(symbol));
        table->sh_size += sizeof(symbol);
        keep(file, name, strlen(name), out);
        Cursor value = elf_file_bytes_from(file, symbol.st_value);
        if (value.left >= sizeof(uint32_t))
            keep(file, value.next, sizeof(uint32_t), out);
    }
}

static void keep_bytecode_sizes(const ElfFile *file, GElf_Shdr *section, uint8_t *out)
{
    static const uint8_t start[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
    Cursor data = elf_file_section_bytes(file, section);
    const uint8_t *table = memmem(data.next, data.left, start, sizeof(start));
    if (!table)
        return;
    size_t skipped = (size_t)(table - data.next);
    section->sh_offset += skipped;
    section->sh_size = MIN(data.left - skipped, (size_t)BYTECODE_SIZES_BYTES);
    keep(file, table, section->sh_size, out);
}

int excerpt_copy(const ElfFile *file, uint8_t *out)
{
    const GElf_Ehdr *elf = &file->header;
    if (elf_file_is_32_bit(file) || file->is_truncated)
        return -ENOEXEC;
    keep(file, file->bytes, sizeof(*elf), out);
    keep(file, file->bytes + elf->e_phoff, elf->e_phnum * sizeof(GElf_Phdr), out);

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        size_t index = elf_ndxscn(section);
        if (index == elf->e_shstrndx)
            keep(file, file->bytes + header.sh_offset, header.sh_size, out);
        else if (header.sh_type == SHT_DYNSYM)
            keep_exports(file, &header, out);
        else if (text_equal(elf_file_section_name(file, &header), ".rodata"))
            keep_bytecode_sizes(file, &header, out);
        memcpy(out + elf->e_shoff + index * sizeof(header), &header, sizeof(header));
    }
    return 0;
}

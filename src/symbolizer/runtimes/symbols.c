#include "symbolizer/runtimes/symbols.h"

#include <string.h>

/* Most files are asked for names that they lack, which one search of their texts shows. */
static bool find_in_table(const ElfFile *file, Elf_Scn *section, const GElf_Shdr *header,
                          const char *name, GElf_Sym *out)
{
    GElf_Shdr names_header;
    if (!gelf_getshdr(elf_getscn(file->elf, header->sh_link), &names_header))
        return false;
    Cursor names = elf_file_section_bytes(file, &names_header);
    size_t size = strlen(name) + 1;
    if (names.left < size || !memmem(names.next, names.left, name, size))
        return false;

    Elf_Data *symbols = elf_getdata(section, NULL);
    for (int i = 0; symbols && gelf_getsym(symbols, i, out); i++)
        if (out->st_shndx != SHN_UNDEF && out->st_name <= names.left - size &&
            memcmp(names.next + out->st_name, name, size) == 0)
            return true;
    return false;
}

static bool find_in_tables(const ElfFile *file, uint32_t type, const char *name, GElf_Sym *out)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type == type && find_in_table(file, section, &header, name, out))
            return true;
    *out = (GElf_Sym){0};
    return false;
}

uint64_t runtime_find_export(const ElfFile *file, const char *name, GElf_Sym *out)
{
    GElf_Sym unwanted, *symbol = out ?: &unwanted;
    find_in_tables(file, SHT_DYNSYM, name, symbol);
    return symbol->st_value;
}

uint64_t runtime_find_symbol(const ElfFile *file, const char *name, GElf_Sym *out)
{
    GElf_Sym unwanted, *symbol = out ?: &unwanted;
    if (!find_in_tables(file, SHT_DYNSYM, name, symbol))
        find_in_tables(file, SHT_SYMTAB, name, symbol);
    return symbol->st_value;
}

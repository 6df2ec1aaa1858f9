#include "symbolizer/runtimes/symbols.h"

#include "common/base/text.h"

static bool find_in_tables(const ElfFile *file, uint32_t type, const char *name, GElf_Sym *out)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);) {
        Elf_Data *symbols = header.sh_type == type ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; symbols && gelf_getsym(symbols, i, out); i++) {
            if (out->st_shndx == SHN_UNDEF)
                continue;
            const char *found = elf_strptr(file->elf, header.sh_link, out->st_name);
            if (found && text_equal(found, name))
                return true;
        }
    }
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

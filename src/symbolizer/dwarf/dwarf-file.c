#include "symbolizer/dwarf/dwarf-file.h"

#include <libdeflate.h>

#include "common/base/text.h"

typedef struct libdeflate_decompressor Inflater;
DEFINE_CLEANUP(Inflater, libdeflate_free_decompressor)

static bool is_needed(const char *kind)
{
    static const char *const needed[] = {"abbrev",   "addr",   "aranges",  "info", "line",
                                         "line_str", "ranges", "rnglists", "str",  "str_offsets"};
    for (size_t i = 0; i < ARRAY_LEN(needed); i++)
        if (text_equal(kind, needed[i]))
            return true;
    return false;
}

/* libdeflate takes a third of zlib's time. The result is put where libdw will look for it. */
static int inflate_section(DwarfFile *file, Elf_Scn *section, GElf_Shdr *header)
{
    GElf_Chdr compression;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getchdr(section, &compression))
        return -ENOEXEC;
    if (compression.ch_size > INFLATED_MAX_BYTES - file->inflated_bytes)
        return -EFBIG;
    file->inflated_bytes += compression.ch_size;
    if (compression.ch_type != ELFCOMPRESS_ZLIB)
        return elf_compress(section, 0, 0) < 0 ? -ENOEXEC : 0;

    CLEANUP(libdeflate_free_decompressorp) Inflater *inflater = libdeflate_alloc_decompressor();
    AUTO_FREE char *plain = malloc(compression.ch_size + 1);
    if (!inflater || !plain || VEC_RESERVE(&file->inflated, 1) < 0)
        return -ENOMEM;
    Cursor packed = cursor_from(elf_file_section_bytes(&file->file, header),
                                gelf_fsize(file->file.elf, ELF_T_CHDR, 1, EV_CURRENT));
    if (libdeflate_zlib_decompress(inflater, packed.next, packed.left, plain, compression.ch_size,
                                   NULL) != LIBDEFLATE_SUCCESS)
        return -ENOEXEC;

    data->d_buf = file->inflated.items[file->inflated.count++] = TAKE(plain);
    data->d_size = compression.ch_size;
    data->d_type = ELF_T_BYTE;
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, header) ? 0 : -ENOEXEC;
}

static int prepare_section(DwarfFile *file, Elf_Scn *section, GElf_Shdr *header)
{
    const char *name = elf_file_section_name(&file->file, header);
    const char *kind = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");
    if (header->sh_type == SHT_NOBITS || header->sh_type == SHT_STRTAB)
        return 0;
    if (!kind || !is_needed(kind)) {
        header->sh_type = SHT_NOBITS;
        return gelf_update_shdr(section, header) ? 0 : -ENOEXEC;
    }

    if (header->sh_flags & SHF_COMPRESSED)
        TRY(inflate_section(file, section, header));
    bool was_packed = text_after(name, ".z") && elf_compress_gnu(section, 0, 0) > 0;
    const Elf_Data *data = elf_getdata(section, NULL);
    Cursor bytes = data && data->d_buf ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
    if (was_packed && (file->inflated_bytes += bytes.left) > INFLATED_MAX_BYTES)
        return -EFBIG;

    if (text_equal(kind, "line"))
        file->lines = bytes;
    else if (text_equal(kind, "line_str"))
        file->line_strings = bytes;
    else if (text_equal(kind, "str"))
        file->strings = bytes;
    return 0;
}

int dwarf_file_open(DwarfFile *out, const ElfFile *file)
{
    CLEANUP(dwarf_file_close) DwarfFile opened = {0};
    opened.lines = opened.line_strings = opened.strings = cursor_of(NULL, 0);
    TRY(elf_file_open(&opened.file, SYS(dup(file->fd))));
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(&opened.file, &section, &header);)
        TRY(prepare_section(&opened, section, &header));
    opened.dwarf = dwarf_begin_elf(opened.file.elf, DWARF_C_READ, NULL);
    if (opened.inflated_bytes > 0)
        elf_file_release_pages(&opened.file);
    *out = TAKE(opened);
    return 0;
}

void dwarf_file_close(DwarfFile *file)
{
    dwarf_end(file->dwarf);
    elf_file_close(&file->file);
    VEC_FOREACH (bytes, &file->inflated)
        free(*bytes);
    VEC_DEINIT(&file->inflated);
    *file = (DwarfFile){0};
}

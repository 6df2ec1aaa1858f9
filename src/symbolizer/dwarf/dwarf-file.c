#include "symbolizer/dwarf/dwarf-file.h"

#include <dwarf.h>
#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include "common/base/text.h"

enum { COMPRESSION_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which Debian 12's headers lack */

typedef struct libdeflate_decompressor Inflater;
DEFINE_CLEANUP(Inflater, libdeflate_free_decompressor)

static bool is_needed(DwarfSectionKind kind, DwarfUse use)
{
    if (use == DWARF_FOR_LINES)
        return kind == DEBUG_LINE || kind == DEBUG_LINE_STR;
    return (kind == DEBUG_FRAME) == (use == DWARF_FOR_FRAMES);
}

/* DEBUG_SECTION_COUNT for a section that is not needed. A .o file may have split ones too. */
static DwarfSectionKind kind_of(const char *name, DwarfUse use)
{
    static const char *const names[DEBUG_SECTION_COUNT] = {
        [DEBUG_ABBREV] = "abbrev",   [DEBUG_ADDR] = "addr",
        [DEBUG_ARANGES] = "aranges", [DEBUG_CU_INDEX] = "cu_index",
        [DEBUG_FRAME] = "frame",     [DEBUG_INFO] = "info",
        [DEBUG_LINE] = "line",       [DEBUG_LINE_STR] = "line_str",
        [DEBUG_RANGES] = "ranges",   [DEBUG_RNGLISTS] = "rnglists",
        [DEBUG_STR] = "str",         [DEBUG_STR_OFFSETS] = "str_offsets",
    };
    const char *rest = text_after(name, ".debug_") ?: text_after(name, ".zdebug_");
    for (DwarfSectionKind kind = 0; rest && kind < DEBUG_SECTION_COUNT; kind++) {
        const char *suffix = text_after(rest, names[kind]);
        bool is_split = use == DWARF_FOR_SPLIT_NAMES && kind != DEBUG_CU_INDEX;
        if (suffix && text_equal(suffix, is_split ? ".dwo" : "") && is_needed(kind, use))
            return kind;
    }
    return DEBUG_SECTION_COUNT;
}

/* 0 if it is stored plain. A .zdebug section starts with "ZLIB" and its size, big-endian. */
static uint64_t inflated_size(const ElfFile *file, Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (header->sh_flags & SHF_COMPRESSED)
        return gelf_getchdr(section, &compression) ? compression.ch_size : 0;
    if (!text_after(elf_file_section_name(file, header), ".z"))
        return 0;
    Cursor in = cursor_from(elf_file_section_bytes(file, header), strlen("ZLIB"));
    return be64toh(cursor_u64(&in));
}

size_t dwarf_file_estimate(const ElfFile *file, DwarfUse use)
{
    size_t bytes = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (kind_of(elf_file_section_name(file, &header), use) != DEBUG_SECTION_COUNT)
            bytes += MIN(inflated_size(file, section, &header), (uint64_t)UINT32_MAX);
    return bytes;
}

/* libdeflate takes a third of zlib's time. */
static int decompress(uint32_t compression, Cursor packed, void *plain, size_t size)
{
    if (compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(plain, size, packed.next, packed.left) == size ? 0 : -ENOEXEC;
    if (compression != ELFCOMPRESS_ZLIB)
        return -ENOTSUP;
    CLEANUP(libdeflate_free_decompressorp)
    Inflater *inflater = TRY_ALLOC(libdeflate_alloc_decompressor());
    return libdeflate_zlib_decompress(inflater, packed.next, packed.left, plain, size, NULL) ==
                   LIBDEFLATE_SUCCESS
               ? 0
               : -ENOEXEC;
}

static int inflate_section(DwarfFile *file, const GElf_Shdr *header, const GElf_Chdr *compression,
                           Cursor *out)
{
    AUTO_FREE char *plain = TRY_ALLOC(malloc(compression->ch_size + 1));
    TRY(VEC_RESERVE(&file->inflated, 1));
    Cursor packed = cursor_from(elf_file_section_bytes(&file->file, header),
                                gelf_fsize(file->file.elf, ELF_T_CHDR, 1, EV_CURRENT));
    TRY(decompress(compression->ch_type, packed, plain, compression->ch_size));
    *out = cursor_of(plain, compression->ch_size);
    file->inflated.items[file->inflated.count++] = TAKE(plain);
    return 0;
}

/* libdw 0.188 takes a section's converted data, and newer ones its raw data. */
void dwarf_section_substitute(Elf_Scn *section, Cursor bytes)
{
    Elf_Data *converted = elf_getdata(section, NULL);
    Elf_Data *views[] = {converted, elf_rawdata(section, NULL)};
    for (size_t i = 0; i < ARRAY_LEN(views); i++) {
        if (!views[i])
            continue;
        views[i]->d_buf = (void *)bytes.next;
        views[i]->d_size = bytes.left;
        views[i]->d_type = ELF_T_BYTE;
    }
}

/*
 * Puts a compressed section's content where libdw will look for it. Returns 1 if it had to be
 * inflated, or 0 if `plain` was it.
 */
static int replace_by_plain(DwarfFile *file, Elf_Scn *section, GElf_Shdr *header, Cursor plain)
{
    GElf_Chdr compression;
    if (!gelf_getchdr(section, &compression))
        return -ENOEXEC;
    bool is_known = plain.left > 0 && plain.left == compression.ch_size;
    if (is_known)
        file->inflated_bytes -= plain.left;
    else
        TRY(inflate_section(file, header, &compression, &plain));

    dwarf_section_substitute(section, plain);
    header->sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, header) ? !is_known : -ENOEXEC;
}

static int hide_section(Elf_Scn *section, GElf_Shdr *header)
{
    header->sh_type = SHT_NOBITS;
    header->sh_name = 0; /* libdw tells a split file from a plain one by the names alone */
    return gelf_update_shdr(section, header) ? 0 : -ENOEXEC;
}

/* With -fdebug-types-section, each type unit may have a .debug_info.dwo of its own. */
static bool is_one_type_unit(Cursor in)
{
    uint64_t size = cursor_u32(&in);
    if (size == DWARF3_LENGTH_64_BIT)
        size = cursor_u64(&in);
    return size == in.left && cursor_unsigned(&in, 2) >= 5 &&
           cursor_unsigned(&in, 1) == DW_UT_split_type;
}

static int prepare_section(DwarfFile *file, Elf_Scn *section, GElf_Shdr *header, DwarfUse use,
                           const InflatedSections *known)
{
    const char *name = elf_file_section_name(&file->file, header);
    DwarfSectionKind kind = kind_of(name, use);
    if (header->sh_type == SHT_NOBITS || header->sh_type == SHT_STRTAB)
        return 0;
    if (kind == DEBUG_SECTION_COUNT || file->sections[kind].elf)
        return hide_section(section, header);

    bool is_inflated = false;
    if (header->sh_flags & SHF_COMPRESSED)
        is_inflated =
            TRY(replace_by_plain(file, section, header, known ? known->bytes[kind] : (Cursor){0}));
    else if (text_after(name, ".z"))
        elf_compress_gnu(section, 0, 0);
    Elf_Data *data = elf_getdata(section, NULL);
    Cursor bytes = data && data->d_buf ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
    if (kind == DEBUG_INFO && is_one_type_unit(bytes))
        return hide_section(section, header);
    file->sections[kind] = (DwarfSection){bytes, data ? section : NULL, is_inflated};

    /* If libdw saw one section without .dwo, it would ignore those with it. */
    return kind == DEBUG_CU_INDEX ? hide_section(section, header) : 0;
}

static int prepare_file(DwarfFile *out, int fd, DwarfUse use, const InflatedSections *known)
{
    CLEANUP(dwarf_file_close) DwarfFile opened = {0};
    for (DwarfSectionKind kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
        opened.sections[kind].bytes = cursor_of(NULL, 0);
    TRY(elf_file_open(&opened.file, fd));
    opened.inflated_bytes = dwarf_file_estimate(&opened.file, use);
    if (opened.inflated_bytes > dwarf_sections_max_bytes(DWARF_MAX_BYTES))
        return -EFBIG;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(&opened.file, &section, &header);)
        TRY(prepare_section(&opened, section, &header, use, known));
    if (opened.inflated_bytes > 0)
        elf_file_release_pages(&opened.file);
    *out = TAKE(opened);
    return 0;
}

int dwarf_file_open(DwarfFile *out, const ElfFile *file, DwarfUse use,
                    const InflatedSections *known)
{
    TRY(prepare_file(out, SYS(dup(file->fd)), use, known));
    out->dwarf = dwarf_begin_elf(out->file.elf, DWARF_C_READ, NULL);
    return out->dwarf ? 0 : -ENOEXEC;
}

int dwarf_file_open_split(DwarfFile *out, int fd)
{
    return prepare_file(out, fd, DWARF_FOR_SPLIT_NAMES, NULL);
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

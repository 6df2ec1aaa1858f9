#include "symbolizer/elf/debug-file.h"

#include <libdeflate.h>
#include <lzma.h>

#include "common/base/text.h"

#define EMBEDDED_MAX_BYTES (64 * MIB) /* three times a browser's; a larger one is not used */
#define XZ_MEMORY_MAX_BYTES (128 * MIB)
#define XZ_STEP_BYTES (64 * KIB)

typedef struct Search {
    const Finder *finder;
    BuildId build_id;
    const ElfFile *stripped; /* NULL when looking for an alternate file */
    const char *link;        /* NULL without a debuglink */
    uint32_t link_crc;
    int folder_length; /* of the finder's path */
    ElfFile *found;
    bool met_damage;
} Search;

bool debug_file_has_dwarf(const ElfFile *file)
{
    return elf_file_find_section(file, ".debug_info", NULL) ||
           elf_file_find_section(file, ".zdebug_info", NULL);
}

static GElf_Shdr text_header(const ElfFile *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (text_equal(elf_file_section_name(file, &header), ".text"))
            return header;
    return (GElf_Shdr){0};
}

/* A file without section headers has no .text to compare. */
static bool has_same_layout(const ElfFile *stripped, const ElfFile *candidate)
{
    GElf_Shdr ours = text_header(stripped), theirs = text_header(candidate);
    if (ours.sh_size > 0)
        return ours.sh_addr == theirs.sh_addr && ours.sh_size == theirs.sh_size;
    AddressRange code = elf_file_code_range(stripped);
    return stripped->header.e_entry == candidate->header.e_entry &&
           range_has(code, theirs.sh_addr) && theirs.sh_size <= code.end - theirs.sh_addr;
}

/* Some builds give every program the same build ID, so the layout must agree too. */
static bool matches(const Search *search, const ElfFile *candidate)
{
    if (search->stripped &&
        (!has_same_layout(search->stripped, candidate) ||
         !(debug_file_has_dwarf(candidate) || elf_file_find_section(candidate, ".symtab", NULL))))
        return false;
    BuildId build_id = elf_file_build_id(candidate);
    if (search->build_id.text[0] && build_id.text[0])
        return text_equal(search->build_id.text, build_id.text);
    return search->link &&
           libdeflate_crc32(0, candidate->bytes, candidate->size) == search->link_crc;
}

static PRINTF(3, 4) void try_path(Search *search, Origin origin, const char *format, ...)
{
    if (search->found->elf)
        return;
    va_list arguments;
    va_start(arguments, format);
    int fd = finder_vopen(search->finder, origin, format, arguments);
    va_end(arguments);
    int r = elf_file_open(search->found, fd);
    search->met_damage |= r == -ENOEXEC || search->found->is_truncated;
    if (r == 0 && !matches(search, search->found))
        elf_file_close(search->found);
}

static void try_build_id(Search *search, Origin origin, const char *prefix)
{
    const char *id = search->build_id.text;
    if (id[0])
        try_path(search, origin, "%s.build-id/%.2s/%s.debug", prefix, id, id + 2);
}

static Search search_new(const Finder *finder, ElfFile *out)
{
    const char *slash = strrchr(finder->path, '/');
    *out = (ElfFile){0};
    return (Search){.finder = finder,
                    .folder_length = slash ? (int)(slash + 1 - finder->path) : 0,
                    .found = out};
}

static int search_result(const Search *search)
{
    return search->found->elf ? 0 : search->met_damage ? -ENOEXEC : -ENOENT;
}

static void try_debug_directory(Search *search, Origin origin)
{
    const char *path = search->finder->path, *name = path + search->folder_length;
    try_build_id(search, origin, "");
    if (search->link && search->folder_length > 1)
        try_path(search, origin, "%.*s%s", search->folder_length - 1, path + 1, search->link);
    if (search->link)
        try_path(search, origin, "%s", search->link);

    /* The system's directory, which is the last, never has files under these names. */
    if (!search->build_id.text[0] ||
        origin == ORIGIN_DEBUG_DIRECTORY + search->finder->debug_directory_count - 1)
        return;
    try_path(search, origin, "%s/debuginfo", search->build_id.text); /* debuginfod's cache */
    try_path(search, origin, "%s.debug", name);
    try_path(search, origin, "%s", name);
}

int debug_file_find(const Finder *finder, const ElfFile *file, ElfFile *out)
{
    Search search = search_new(finder, out);
    search.build_id = elf_file_build_id(file);
    search.stripped = file;

    Cursor in = elf_file_section_by_name(file, ".gnu_debuglink");
    const char *link = cursor_c_string(&in);
    cursor_take(&in, -(strlen(link) + 1) % sizeof(uint32_t));
    search.link_crc = cursor_u32(&in);
    search.link = in.failed || !link[0] ? NULL : link;

    for (uint32_t i = 0; i < finder->debug_directory_count; i++)
        try_debug_directory(&search, ORIGIN_DEBUG_DIRECTORY + i);
    try_build_id(&search, ORIGIN_PROCESS_ROOT, SYSTEM_DEBUG_DIRECTORY "/");
    if (search.link) {
        int length = search.folder_length;
        try_path(&search, ORIGIN_PROCESS_ROOT, "%.*s%s", length, finder->path, link);
        try_path(&search, ORIGIN_PROCESS_ROOT, "%.*s.debug/%s", length, finder->path, link);
        try_path(&search, ORIGIN_PROCESS_ROOT, SYSTEM_DEBUG_DIRECTORY "%.*s%s", length,
                 finder->path, link);
    }
    return search_result(&search);
}

int debug_file_find_alt(const Finder *finder, const ElfFile *file, ElfFile *out)
{
    Search search = search_new(finder, out);
    Cursor in = elf_file_section_by_name(file, ".gnu_debugaltlink");
    const char *link = cursor_c_string(&in);
    search.build_id = build_id_from_bytes(in);
    if (!search.build_id.text[0])
        return -ENOENT;

    const char *in_dwz_folder = strstr(link, ".dwz/");
    for (uint32_t i = 0; i < finder->debug_directory_count; i++) {
        try_build_id(&search, ORIGIN_DEBUG_DIRECTORY + i, "");
        try_path(&search, ORIGIN_DEBUG_DIRECTORY + i, "%s", in_dwz_folder ?: basename(link));
    }
    try_path(&search, ORIGIN_PROCESS_ROOT, "%.*s%s", link[0] == '/' ? 0 : search.folder_length,
             finder->path, link);
    try_build_id(&search, ORIGIN_PROCESS_ROOT, SYSTEM_DEBUG_DIRECTORY "/");
    return search_result(&search);
}

int debug_file_unpack_embedded(const ElfFile *file, ElfFile *out)
{
    Cursor packed = elf_file_section_by_name(file, ".gnu_debugdata");
    CLEANUP(lzma_end) lzma_stream stream = {.next_in = packed.next, .avail_in = packed.left};
    if (packed.left == 0 || lzma_stream_decoder(&stream, XZ_MEMORY_MAX_BYTES, 0) != LZMA_OK)
        return -ENOENT;

    CLEANUP(buffer_deinit) Buffer image = {0};
    lzma_ret state = LZMA_OK;
    while (state == LZMA_OK && image.size < EMBEDDED_MAX_BYTES) {
        stream.next_out = buffer_extend(&image, XZ_STEP_BYTES);
        stream.avail_out = XZ_STEP_BYTES;
        TRY(buffer_status(&image));
        state = lzma_code(&stream, LZMA_FINISH);
        buffer_truncate(&image, stream.total_out);
    }
    if (state != LZMA_STREAM_END)
        return state == LZMA_OK || state == LZMA_MEMLIMIT_ERROR ? -ENOENT : -ENOEXEC;
    Buffer taken = TAKE(image);
    return elf_file_open_memory(out, taken.data, taken.size);
}

#include "symbolizer/elf/elf-file.h"

#include <stdio.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "symbolizer/base/file-status.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tables are read in place");

static int take_stamp(int fd, FileStamp *out)
{
    struct stat status;
    TRY(SYS(file_status(fd, &status)));
    *out = (FileStamp){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                       timespec_to_ns(status.st_mtim)};
    return 0;
}

static bool contains(const ElfFile *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

/* A debug file's program headers describe another file, so they count only without sections. */
static bool is_truncated(const ElfFile *file)
{
    const GElf_Ehdr *elf = &file->header;
    GElf_Phdr segment;
    for (int i = 0; elf->e_shoff == 0 && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_filesz > 0 && !contains(file, segment.p_offset, segment.p_filesz))
            return true;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type != SHT_NOBITS && header.sh_size > 0 &&
            !contains(file, header.sh_offset, header.sh_size))
            return true;
    return !contains(file, elf->e_shoff, (uint64_t)elf->e_shnum * elf->e_shentsize);
}

static int begin(ElfFile *out, ElfFile *file)
{
    if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header) ||
        file->header.e_ident[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
    if (!file->bytes)
        return -ENOEXEC;
    file->is_truncated = is_truncated(file);
    *out = TAKE(*file);
    return 0;
}

int elf_file_open(ElfFile *out, int fd)
{
    AUTO_CLOSE int owned = TRY(fd);
    CLEANUP(elf_file_close) ElfFile file = {.fd = fd};
    TRY(take_stamp(fd, &file.stamp));
    elf_version(EV_CURRENT);
    file.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (file.elf)
        take_fd(&owned);
    return begin(out, &file);
}

int elf_file_open_memory(ElfFile *out, char *bytes, size_t size)
{
    CLEANUP(elf_file_close) ElfFile file = {.fd = -1, .owned = bytes};
    elf_version(EV_CURRENT);
    file.elf = elf_memory(bytes, size);
    return begin(out, &file);
}

void elf_file_close(ElfFile *file)
{
    if (file->elf) {
        elf_end(file->elf);
        closep(&file->fd);
    }
    if (file->mapped_bytes > 0)
        munmap((void *)file->bytes, file->mapped_bytes);
    free(file->owned);
    *file = (ElfFile){0};
}

bool elf_file_has_changed(const ElfFile *file)
{
    FileStamp now;
    return file->elf && file->fd >= 0 &&
           (take_stamp(file->fd, &now) < 0 || memcmp(&now, &file->stamp, sizeof(now)) != 0);
}

/*
 * Where a file cannot be mapped, libelf reads it into the heap, which must not be discarded. Such a
 * copy follows malloc's header, and so never starts a page. The first page stays, as its ELF header
 * may have been altered.
 */
void elf_file_release_pages(const ElfFile *file)
{
    size_t page = (size_t)getpagesize();
    if (file->elf && !file->owned && (uintptr_t)file->bytes % page == 0 && file->size > page)
        madvise((void *)(file->bytes + page), file->size - page, MADV_DONTNEED);
}

bool elf_file_next_section(const ElfFile *file, Elf_Scn **section, GElf_Shdr *out_header)
{
    *section = elf_nextscn(file->elf, *section);
    return *section && gelf_getshdr(*section, out_header);
}

const char *elf_file_section_name(const ElfFile *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = elf_getshdrstrndx(file->elf, &names) == 0
                           ? elf_strptr(file->elf, names, header->sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *elf_file_find_section(const ElfFile *file, const char *name, GElf_Shdr *out_header)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_type != SHT_NOBITS &&
            text_equal(elf_file_section_name(file, &header), name)) {
            if (out_header)
                *out_header = header;
            return section;
        }
    return NULL;
}

static Cursor slice(const ElfFile *file, uint64_t offset, uint64_t size)
{
    return contains(file, offset, size) ? cursor_of(file->bytes + offset, size)
                                        : cursor_of(NULL, 0);
}

Cursor elf_file_section_bytes(const ElfFile *file, const GElf_Shdr *header)
{
    return slice(file, header->sh_offset, header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

Cursor elf_file_section_by_name(const ElfFile *file, const char *section_name)
{
    GElf_Shdr header;
    return elf_file_find_section(file, section_name, &header)
               ? elf_file_section_bytes(file, &header)
               : cursor_of(NULL, 0);
}

Cursor elf_file_bytes_from(const ElfFile *file, uint64_t elf_address)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && elf_address - segment.p_vaddr < segment.p_filesz)
            return cursor_from(slice(file, segment.p_offset, segment.p_filesz),
                               elf_address - segment.p_vaddr);
    return cursor_of(NULL, 0);
}

bool elf_file_address_of(const ElfFile *file, uint64_t file_offset, uint64_t *out_elf_address)
{
    bool found = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && file_offset - segment.p_offset < segment.p_filesz) {
            *out_elf_address = segment.p_vaddr + (file_offset - segment.p_offset);
            found = true;
            if (segment.p_flags & PF_X)
                break;
        }
    return found;
}

uint64_t elf_file_dynamic_value(const ElfFile *file, int64_t tag)
{
    GElf_Phdr segment;
    Cursor in = cursor_of(NULL, 0);
    for (int i = 0; in.left == 0 && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_DYNAMIC)
            in = slice(file, segment.p_offset, segment.p_filesz);
    for (size_t word = elf_file_is_32_bit(file) ? 4 : 8;;) {
        uint64_t found = cursor_unsigned(&in, word), value = cursor_unsigned(&in, word);
        if (found == DT_NULL || found == (uint64_t)tag)
            return found == DT_NULL ? 0 : value;
    }
}

AddressRange elf_file_code_range(const ElfFile *file)
{
    AddressRange range = {.start = UINT64_MAX};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if ((header.sh_flags & SHF_EXECINSTR) && header.sh_size > 0) {
            range.start = MIN(range.start, header.sh_addr);
            range.end = MAX(range.end, header.sh_addr + header.sh_size);
        }
    return range;
}

BuildId build_id_from_bytes(Cursor bytes)
{
    BuildId id = {0};
    for (size_t i = 0; bytes.left <= BUILD_ID_MAX_BYTES && i < bytes.left; i++)
        snprintf(id.text + 2 * i, 3, "%02x", bytes.next[i]);
    return id;
}

BuildId build_id_from_notes(Cursor notes, size_t alignment)
{
    size_t size = notes.left, mask = alignment == 8 ? 7 : 3;
    while (notes.left > 0) {
        GElf_Nhdr note;
        cursor_read(&notes, &note, sizeof(note));
        const char *name = cursor_take(&notes, note.n_namesz);
        cursor_take(&notes, (notes.left - size) & mask);
        const void *content = cursor_take(&notes, note.n_descsz);
        if (!notes.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
            memcmp(name, "GNU", sizeof("GNU")) == 0)
            return build_id_from_bytes(cursor_of(content, note.n_descsz));
        cursor_take(&notes, (notes.left - size) & mask);
    }
    return (BuildId){0};
}

/* A debug file's program headers describe another file, so sections come first. */
BuildId elf_file_build_id(const ElfFile *file)
{
    BuildId id = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (!id.text[0] && header.sh_type == SHT_NOTE)
            id = build_id_from_notes(elf_file_section_bytes(file, &header), header.sh_addralign);
    GElf_Phdr segment;
    for (int i = 0; !id.text[0] && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            id = build_id_from_notes(slice(file, segment.p_offset, segment.p_filesz),
                                     segment.p_align);
    return id;
}

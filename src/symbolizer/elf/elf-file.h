/* An ELF file, mapped for reading. All zeros is a closed file. */
#pragma once

#include <gelf.h>

#include "symbolizer/base/bytes.h"

enum { BUILD_ID_MAX_BYTES = 64 }; /* twice the longest hash in use; a longer one counts as none */

typedef struct BuildId {
    char text[2 * BUILD_ID_MAX_BYTES + 1]; /* lower-case hexadecimal, or "" */
} BuildId;

/* Equal stamps mean the same file with the same content. */
typedef struct FileStamp {
    uint64_t device, inode, size, modified_ns;
} FileStamp;

typedef struct AddressRange {
    uint64_t start, end;
} AddressRange;

typedef struct ElfFile {
    Elf *elf;
    int fd;      /* -1 for a file in memory */
    char *owned; /* the bytes of a file in memory */
    const uint8_t *bytes;
    size_t size;
    GElf_Ehdr header;
    FileStamp stamp;
    bool is_truncated;   /* shorter than its headers say */
    size_t mapped_bytes; /* not 0 if section_headers_restore() has mapped the file */
} ElfFile;

/*
 * These take ownership of `fd` (which may be a negative errno) or `bytes`. A file that is not
 * little-endian ELF is -ENOEXEC.
 */
int elf_file_open(ElfFile *out, int fd);
int elf_file_open_memory(ElfFile *out, char *bytes, size_t size);
void elf_file_close(ElfFile *file);

bool elf_file_has_changed(const ElfFile *file);

/* Takes the mapped pages out of our resident memory. They come back when read. */
void elf_file_release_pages(const ElfFile *file);

/* Steps to the next section, or from NULL to the first. False at the end. */
bool elf_file_next_section(const ElfFile *file, Elf_Scn **section, GElf_Shdr *out_header);
const char *elf_file_section_name(const ElfFile *file, const GElf_Shdr *header);

/* NULL if there is no such section, or it is SHT_NOBITS. `out_header` may be NULL. */
Elf_Scn *elf_file_find_section(const ElfFile *file, const char *name, GElf_Shdr *out_header);

/* These give an empty cursor for what is not in the file. */
Cursor elf_file_section_bytes(const ElfFile *file, const GElf_Shdr *header);
Cursor elf_file_section_by_name(const ElfFile *file, const char *section_name);
Cursor elf_file_bytes_from(const ElfFile *file, uint64_t elf_address); /* to the segment's end */

/* By the program headers. False for an offset that is not loaded. */
bool elf_file_address_of(const ElfFile *file, uint64_t file_offset, uint64_t *out_elf_address);

/* The value of a tag in the dynamic segment, or 0. */
uint64_t elf_file_dynamic_value(const ElfFile *file, int64_t tag);

/* From the first executable section to the last. */
AddressRange elf_file_code_range(const ElfFile *file);

BuildId elf_file_build_id(const ElfFile *file);
BuildId build_id_from_notes(Cursor notes, size_t alignment);
BuildId build_id_from_bytes(Cursor bytes);

static inline bool elf_file_is_32_bit(const ElfFile *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS32;
}

static inline bool range_has(AddressRange range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

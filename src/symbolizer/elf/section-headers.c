#include "symbolizer/elf/section-headers.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "common/base/buffer.h"
#include "common/base/vec.h"

enum { SECTION_DYNSTR = 1, SECTION_DYNSYM }; /* their positions, as they are added first */
enum { SEGMENTS_MAX = 64 }; /* linkers write about a dozen; further ones are left out */

typedef struct SectionTable {
    const ElfFile *file;
    VEC(GElf_Shdr) headers;
    Buffer names;
} SectionTable;

static void section_table_deinit(SectionTable *table)
{
    VEC_DEINIT(&table->headers);
    buffer_deinit(&table->names);
}

/* Finds a section's file offset by its address, and cuts it at the end of its segment. */
static int add_section(SectionTable *table, const char *name, GElf_Shdr header)
{
    Cursor bytes = elf_file_bytes_from(table->file, header.sh_addr);
    header.sh_name = (uint32_t)table->names.size;
    header.sh_offset = bytes.left > 0 ? (uint64_t)(bytes.next - table->file->bytes) : 0;
    /* A tag that the file lacks reads as address 0, where only a whole segment can really lie. */
    bool is_segment = header.sh_flags & (SHF_EXECINSTR | SHF_WRITE);
    header.sh_size = header.sh_addr != 0 || is_segment ? MIN(header.sh_size, bytes.left) : 0;
    header.sh_flags |= SHF_ALLOC;
    buffer_append(&table->names, name, strlen(name) + 1);
    return VEC_PUSH(&table->headers, header);
}

static size_t size_of(const ElfFile *file, Elf_Type type)
{
    return gelf_fsize(file->elf, type, 1, EV_CURRENT);
}

/* The symbols end with the chain of the last bucket. 0 if no symbol is hashed. */
static uint64_t count_by_gnu_hash(const ElfFile *file, Cursor in)
{
    uint32_t bucket_count = cursor_u32(&in), first_hashed = cursor_u32(&in), last = 0;
    uint64_t filter_words = cursor_u32(&in);
    cursor_take(&in, sizeof(uint32_t) + filter_words * size_of(file, ELF_T_ADDR));
    for (uint32_t i = 0; i < bucket_count && !in.failed; i++) {
        uint32_t first_in_bucket = cursor_u32(&in);
        last = MAX(last, first_in_bucket);
    }
    if (last == 0 || last < first_hashed)
        return 0;
    cursor_take(&in, (uint64_t)(last - first_hashed) * sizeof(uint32_t));
    while (!in.failed && !(cursor_u32(&in) & 1))
        last++;
    return in.failed ? 0 : (uint64_t)last + 1;
}

/* No tag gives this size. A hash table tells it, or else the start of the next table. */
static uint64_t symbols_size(const ElfFile *file, uint64_t address)
{
    uint64_t hash = elf_file_dynamic_value(file, DT_HASH);
    uint64_t gnu_hash = elf_file_dynamic_value(file, DT_GNU_HASH);
    Cursor chain_count = cursor_from(elf_file_bytes_from(file, hash), sizeof(uint32_t));
    uint64_t count = hash       ? cursor_u32(&chain_count)
                     : gnu_hash ? count_by_gnu_hash(file, elf_file_bytes_from(file, gnu_hash))
                                : 0;
    if (count > 0)
        return count * size_of(file, ELF_T_SYM);

    static const int64_t neighbours[] = {DT_STRTAB, DT_VERSYM, DT_GNU_HASH};
    uint64_t size = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_LEN(neighbours); i++) {
        uint64_t next = elf_file_dynamic_value(file, neighbours[i]);
        size = next > address ? MIN(size, next - address) : size;
    }
    return size == UINT64_MAX ? 0 : size - size % size_of(file, ELF_T_SYM);
}

static int add_dynamic_table(SectionTable *table, const char *name, uint32_t type,
                             int64_t address_tag, int64_t size_tag)
{
    return add_section(table, name,
                       (GElf_Shdr){.sh_type = type,
                                   .sh_addr = elf_file_dynamic_value(table->file, address_tag),
                                   .sh_size = elf_file_dynamic_value(table->file, size_tag),
                                   .sh_link = type == SHT_STRTAB ? 0 : SECTION_DYNSYM});
}

static int add_dynamic_tables(SectionTable *table)
{
    const ElfFile *file = table->file;
    uint64_t symbols = elf_file_dynamic_value(file, DT_SYMTAB);
    uint32_t plt_type = elf_file_dynamic_value(file, DT_PLTREL) == DT_REL ? SHT_REL : SHT_RELA;
    TRY(add_dynamic_table(table, ".dynstr", SHT_STRTAB, DT_STRTAB, DT_STRSZ));
    TRY(add_section(table, ".dynsym",
                    (GElf_Shdr){.sh_type = SHT_DYNSYM,
                                .sh_addr = symbols,
                                .sh_size = symbols_size(file, symbols),
                                .sh_link = SECTION_DYNSTR}));
    TRY(add_dynamic_table(table, ".rela.dyn", SHT_RELA, DT_RELA, DT_RELASZ));
    return add_dynamic_table(table, ".rela.plt", plt_type, DT_JMPREL, DT_PLTRELSZ);
}

/* Nothing gives the size of .eh_frame, but an empty entry ends it. */
static int add_unwind_tables(SectionTable *table, const GElf_Phdr *segment)
{
    Cursor in = elf_file_bytes_from(table->file, segment->p_vaddr);
    uint64_t version = cursor_unsigned(&in, 1), encoding = cursor_unsigned(&in, 1);
    cursor_take(&in, 2); /* the encodings of the search table */
    uint64_t address = segment->p_vaddr + sizeof(uint32_t) + (uint64_t)(int32_t)cursor_u32(&in);
    if (in.failed || version != 1 || encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return 0;
    TRY(add_section(table, ".eh_frame_hdr",
                    (GElf_Shdr){.sh_type = SHT_PROGBITS,
                                .sh_addr = segment->p_vaddr,
                                .sh_size = segment->p_filesz}));
    return add_section(
        table, ".eh_frame",
        (GElf_Shdr){.sh_type = SHT_PROGBITS, .sh_addr = address, .sh_size = UINT64_MAX});
}

static int add_segment(SectionTable *table, const GElf_Phdr *segment)
{
    if (segment->p_type == PT_GNU_EH_FRAME)
        return add_unwind_tables(table, segment);
    if (segment->p_type != PT_LOAD || !(segment->p_flags & (PF_X | PF_W)))
        return 0;
    bool is_code = segment->p_flags & PF_X;
    return add_section(table, is_code ? SECTION_CODE_SEGMENT : SECTION_DATA_SEGMENT,
                       (GElf_Shdr){.sh_type = SHT_PROGBITS,
                                   .sh_flags = is_code ? SHF_EXECINSTR : SHF_WRITE,
                                   .sh_addr = segment->p_vaddr,
                                   .sh_size = segment->p_filesz});
}

static void write_header(const ElfFile *file, const GElf_Shdr *header, Buffer *out)
{
    Elf32_Shdr narrow = {.sh_name = header->sh_name,
                         .sh_type = header->sh_type,
                         .sh_flags = (uint32_t)header->sh_flags,
                         .sh_addr = (uint32_t)header->sh_addr,
                         .sh_offset = (uint32_t)header->sh_offset,
                         .sh_size = (uint32_t)header->sh_size,
                         .sh_link = header->sh_link};
    if (elf_file_is_32_bit(file))
        buffer_append(out, &narrow, sizeof(narrow));
    else
        buffer_append(out, header, sizeof(*header));
}

/* Writes the headers, then their names, as at `file_offset`. Returns how many there are. */
static int make_table(const ElfFile *file, uint64_t file_offset, Buffer *out)
{
    CLEANUP(section_table_deinit) SectionTable table = {.file = file};
    buffer_append_byte(&table.names, 0);
    TRY(VEC_PUSH(&table.headers, (GElf_Shdr){0}));
    TRY(add_dynamic_tables(&table));
    GElf_Phdr segment;
    for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(file->elf, i, &segment); i++)
        TRY(add_segment(&table, &segment));
    TRY(buffer_status(&table.names));

    size_t count = table.headers.count + 1;
    TRY(VEC_PUSH(&table.headers,
                 (GElf_Shdr){.sh_type = SHT_STRTAB,
                             .sh_offset = file_offset + count * size_of(file, ELF_T_SHDR),
                             .sh_size = table.names.size}));
    VEC_FOREACH (header, &table.headers)
        write_header(file, header, out);
    buffer_append(out, table.names.data, table.names.size);
    return buffer_status(out) ?: (int)count;
}

static void point_at_table(const ElfFile *file, void *image, uint64_t offset, uint16_t count)
{
    if (elf_file_is_32_bit(file)) {
        Elf32_Ehdr *header = image;
        header->e_shoff = (uint32_t)offset;
        header->e_shentsize = sizeof(Elf32_Shdr);
        header->e_shnum = count;
        header->e_shstrndx = count - 1;
    } else {
        Elf64_Ehdr *header = image;
        header->e_shoff = offset;
        header->e_shentsize = sizeof(Elf64_Shdr);
        header->e_shnum = count;
        header->e_shstrndx = count - 1;
    }
}

/* Writable memory counts against RLIMIT_DATA, so only the first page and the table are made so. */
int section_headers_restore(ElfFile *file)
{
    if (elf_nextscn(file->elf, NULL) || file->fd < 0)
        return 0;
    size_t page = (size_t)getpagesize(), offset = (file->size + page - 1) / page * page;
    CLEANUP(buffer_deinit) Buffer table = {0};
    int count = TRY(make_table(file, offset, &table));

    size_t size = offset + table.size;
    char *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return -ENOMEM;
    Elf *elf = NULL;
    if (mmap(image, file->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, file->fd, 0) != MAP_FAILED &&
        mprotect(image, page, PROT_READ | PROT_WRITE) == 0 &&
        mprotect(image + offset, table.size, PROT_READ | PROT_WRITE) == 0) {
        memcpy(image + offset, table.data, table.size);
        point_at_table(file, image, offset, (uint16_t)count);
        elf = elf_memory(image, size);
    }
    if (!elf) {
        munmap(image, size);
        return -ENOEXEC;
    }
    elf_end(file->elf);
    file->elf = elf;
    file->bytes = (const uint8_t *)image;
    file->mapped_bytes = size;
    return 0;
}

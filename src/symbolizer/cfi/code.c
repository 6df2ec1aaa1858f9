#include "symbolizer/cfi/code.h"

#include <string.h>

enum { CHUNK_BYTES = 4096 };

void code_deinit(Code *code)
{
    map_deinit(&code->chunks);
}

static const Elf64_Phdr *find_segment(Elf *elf, uint64_t elf_address)
{
    size_t count;
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    if (!segments || elf_getphdrnum(elf, &count) != 0)
        return NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            elf_address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

/* libelf keeps each chunk that it was asked for, so none is asked for twice. */
static bool load_chunk(Code *code, uint64_t elf_address)
{
    const Elf64_Phdr *segment = find_segment(code->elf, elf_address);
    if (!segment)
        return false;
    uint64_t skipped = (elf_address - segment->p_vaddr) / CHUNK_BYTES * CHUNK_BYTES;
    uint64_t start = segment->p_vaddr + skipped;
    Elf_Data *chunk = map_get(&code->chunks, start);
    if (!chunk) {
        chunk = elf_getdata_rawchunk(code->elf, (int64_t)(segment->p_offset + skipped),
                                     MIN(CHUNK_BYTES, segment->p_filesz - skipped), ELF_T_BYTE);
        if (!chunk || map_put(&code->chunks, start, chunk) < 0)
            return false;
    }
    code->last = chunk;
    code->last_address = start;
    return elf_address - start < chunk->d_size;
}

/* -1 outside the code. */
static int read_byte(Code *code, uint64_t elf_address)
{
    bool is_loaded = code->last && elf_address - code->last_address < code->last->d_size;
    if (!is_loaded && !load_chunk(code, elf_address))
        return -1;
    return ((const uint8_t *)code->last->d_buf)[elf_address - code->last_address];
}

static bool digit_matches(char wanted, int digit)
{
    return wanted == '.' || wanted == "0123456789abcdef"[digit];
}

bool code_matches(Code *code, uint64_t elf_address, const char *pattern)
{
    for (;; pattern += 3) {
        int byte = read_byte(code, elf_address++);
        if (byte < 0 || !digit_matches(pattern[0], byte >> 4) ||
            !digit_matches(pattern[1], byte & 15))
            return false;
        if (pattern[2] == '\0')
            return true;
    }
}

size_t code_pattern_bytes(const char *pattern)
{
    return (strlen(pattern) + 1) / 3;
}

int64_t code_read_number(Code *code, uint64_t elf_address, size_t size)
{
    int64_t number = 0, range = 1;
    for (size_t i = 0; i < size; i++, range *= 256) {
        int byte = read_byte(code, elf_address + i);
        if (byte < 0)
            return 0;
        number += byte * range;
    }
    return number >= range / 2 ? number - range : number;
}

#include "symbolizer/cfi/code.h"

#include <gelf.h>
#include <string.h>

#include "common/base/io.h"

static const Elf64_Phdr *find_segment(Elf *elf, uint64_t elf_address)
{
    size_t count;
    /* Once a 32-bit file's table is loaded, libelf would give that too, as if it were wider. */
    const Elf64_Phdr *segments = gelf_getclass(elf) == ELFCLASS64 ? elf64_getphdr(elf) : NULL;
    if (!segments || elf_getphdrnum(elf, &count) != 0)
        return NULL;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            elf_address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

static void find_span(Code *code, uint64_t address)
{
    code->span_bytes = 0;
    if (code_is_jit(code)) {
        code->span_address = address - address % CODE_BLOCK_BYTES;
        code->span = code->read_block(code->context, code->span_address);
        code->span_bytes = code->span ? CODE_BLOCK_BYTES : 0;
        return;
    }
    const Elf64_Phdr *segment = find_segment(code->elf, address);
    if (segment && segment->p_offset < code->size) {
        code->span = code->bytes + segment->p_offset;
        code->span_address = segment->p_vaddr;
        code->span_bytes = MIN(segment->p_filesz, code->size - segment->p_offset);
    }
}

void code_preload(Code *code, int fd, uint64_t address, uint8_t *room, size_t size)
{
    const Elf64_Phdr *segment = find_segment(code->elf, address);
    if (!segment || segment->p_offset >= code->size)
        return;
    uint64_t distance = address - segment->p_vaddr;
    if (size > segment->p_filesz - distance ||
        io_pread_all(fd, room, size, segment->p_offset + distance) < 0)
        return;
    code->span = room;
    code->span_address = address;
    code->span_bytes = size;
}

/* -1 outside the code. */
static int read_byte(Code *code, uint64_t address)
{
    if (address - code->span_address >= code->span_bytes && (code->elf || code->read_block))
        find_span(code, address);
    uint64_t distance = address - code->span_address;
    return distance < code->span_bytes ? code->span[distance] : -1;
}

size_t code_read(Code *code, uint64_t address, uint8_t *out, size_t size)
{
    size_t count = 0;
    for (int byte; count < size && (byte = read_byte(code, address + count)) >= 0;)
        out[count++] = (uint8_t)byte;
    return count;
}

static bool digit_matches(char wanted, int digit)
{
    return wanted == '.' || wanted == "0123456789abcdef"[digit];
}

bool code_matches(Code *code, uint64_t address, const char *pattern)
{
    for (;; pattern += 3) {
        int byte = read_byte(code, address++);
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

int64_t code_read_number(Code *code, uint64_t address, size_t size)
{
    int64_t number = 0, range = 1;
    for (size_t i = 0; i < size; i++, range *= 256) {
        int byte = read_byte(code, address + i);
        if (byte < 0)
            return 0;
        number += byte * range;
    }
    return number >= range / 2 ? number - range : number;
}

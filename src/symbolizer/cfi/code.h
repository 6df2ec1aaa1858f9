/* Reads a file's machine code, a chunk at a time, and compares it with patterns. */
#pragma once

#include <libelf.h>

#include "common/base/map.h"

typedef struct Code {
    Elf *elf;
    Map chunks; /* Elf_Data, which `elf` owns, by the ELF address of the chunk's first byte */
    uint64_t last_address;
    const Elf_Data *last;
} Code;

void code_deinit(Code *code);

/* A pattern is bytes in lower-case hexadecimal, one space apart. A dot stands for any digit. */
bool code_matches(Code *code, uint64_t elf_address, const char *pattern);
size_t code_pattern_bytes(const char *pattern);

/* Reads a signed little-endian number of 1 to 4 bytes. 0 outside the code. */
int64_t code_read_number(Code *code, uint64_t elf_address, size_t size);

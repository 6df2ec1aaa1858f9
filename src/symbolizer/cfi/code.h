/* Reads a file's machine code, and compares it with patterns. */
#pragma once

#include <libelf.h>

#include "common/base/macro.h"

typedef struct Code {
    Elf *elf;
    const uint8_t *bytes; /* the whole file, from elf_rawfile() */
    size_t size;
    const Elf64_Phdr *segment; /* the one last read, or NULL */
} Code;

/* A pattern is bytes in lower-case hexadecimal, one space apart. A dot stands for any digit. */
bool code_matches(Code *code, uint64_t elf_address, const char *pattern);
size_t code_pattern_bytes(const char *pattern);

/* Reads a signed little-endian number of 1 to 4 bytes. 0 outside the code. */
int64_t code_read_number(Code *code, uint64_t elf_address, size_t size);

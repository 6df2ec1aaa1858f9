/* Reads machine code, from a file or a process's memory, and compares it with patterns. */
#pragma once

#include <libelf.h>

#include "common/base/macro.h"

enum {
    CODE_BLOCK_BYTES = 4096
}; /* no page is smaller, so a block is readable whole or not at all */

/* Set `elf`, `bytes` and `size` for a file, or else `read_block` and `context` for JIT code. */
typedef struct Code {
    Elf *elf;
    const uint8_t *bytes; /* the whole file, from elf_rawfile() */
    size_t size;

    /* Gives the CODE_BLOCK_BYTES at an aligned address, valid until the next call, or NULL. */
    const uint8_t *(*read_block)(void *context, uint64_t address);
    void *context;

    /* The segment or block that was read last. If nothing else is set, it is all the code. */
    const uint8_t *span;
    uint64_t span_address, span_bytes;
} Code;

static inline bool code_is_jit(const Code *code)
{
    return !code->elf;
}

/*
 * Reads a few bytes of a file's code from `fd` into `room`, from where they are then taken. That is
 * far cheaper than the fault on a page that is not resident. If it fails, the mapping serves.
 */
void code_preload(Code *code, int fd, uint64_t address, uint8_t *room, size_t size);

/* Copies up to `size` bytes, and returns how many there were. */
size_t code_read(Code *code, uint64_t address, uint8_t *out, size_t size);

/* A pattern is bytes in lower-case hexadecimal, one space apart. A dot stands for any digit. */
bool code_matches(Code *code, uint64_t address, const char *pattern);
size_t code_pattern_bytes(const char *pattern);

/* Reads a signed little-endian number of 1 to 4 bytes. 0 outside the code. */
int64_t code_read_number(Code *code, uint64_t address, size_t size);

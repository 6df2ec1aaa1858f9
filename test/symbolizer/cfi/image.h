/* An ELF file in memory that holds only code and call frame information for its first bytes. */
#pragma once

#include "symbolizer/cfi/cfi.h"

enum {
    IMAGE_CODE_ADDRESS = 0x10000,
    IMAGE_DESCRIBED_BYTES = 32,
    IMAGE_MAX_BYTES = 256, /* of code, and of the program */
};

typedef struct Bytes {
    const void *data;
    size_t size;
} Bytes;

typedef struct Image Image;

/* `program` is DW_CFA operations, which follow the state at a function's entry. Empty for none. */
Image *image_new(uint16_t machine, Bytes code, Bytes program);
void image_free(Image *image);
DEFINE_CLEANUP(Image, image_free)

Cfi *image_cfi(const Image *image);

/* The rule for the same code, at the same address, had a JIT made it. */
UnwindRule find_jit_rule(const UnwindAbi *abi, Bytes code, uint64_t offset, bool in_call);

/*
 * A recorded process: an ImageHeader, its StoppedThreads, and then ImageChunks to the end. The
 * chunks hold parts of the runtime's file and of memory. What they leave out reads as zeros, but a
 * page of memory without any chunk cannot be read.
 */
#pragma once

#include "common/base/cursor.h"
#include "stacks.h"

enum { IMAGE_CHUNK_BYTES = 64 };
#define IMAGE_IN_FILE (UINT64_C(1) << 63)

typedef struct ImageHeader {
    uint64_t file_bytes, load_bias, thread_count;
} ImageHeader;

typedef struct ImageChunk {
    uint64_t place; /* a runtime address, or IMAGE_IN_FILE plus a file offset */
    uint8_t bytes[IMAGE_CHUNK_BYTES];
} ImageChunk;

/* As stacks_print() does. The bytes may be anything. */
int image_print_stacks(Cursor image, Buffer *out, Error *error);

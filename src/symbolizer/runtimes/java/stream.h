/* Reads the numbers of HotSpot's compressed streams, which hold line numbers and scopes. */
#pragma once

#include "symbolizer/runtimes/java/vm-structs.h"

typedef struct Stream {
    const Vm *vm;
    uint64_t next; /* a runtime address */
} Stream;

static inline uint8_t stream_byte(Stream *stream)
{
    return vm_u8(stream->vm, stream->next++);
}

/* Pack200's UNSIGNED5. Since Java 20 it leaves out the byte 0, and all others are one higher. */
static inline uint32_t stream_unsigned(Stream *stream)
{
    enum { MAX_BYTES = 5, LOWEST_WITH_MORE = 192, BITS_PER_BYTE = 6 };
    uint32_t sum = 0, excluded = stream->vm->version >= 20;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = stream_byte(stream);
        sum += (byte - excluded) << (i * BITS_PER_BYTE);
        if (byte < LOWEST_WITH_MORE)
            break;
    }
    return sum;
}

/* The sign is in the lowest bit. The result is for adding to an unsigned number. */
static inline uint32_t stream_difference(Stream *stream)
{
    uint32_t number = stream_unsigned(stream);
    return (number >> 1) ^ -(number & 1);
}

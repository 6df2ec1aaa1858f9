/*
 * Growable bytes. All zeros is an empty buffer.
 *
 * A failed allocation is remembered and makes later appends do nothing, so a writer appends freely
 * and asks buffer_status() once, at the end.
 */
#pragma once

#include <stdarg.h>

#include "common/base/macro.h"

typedef struct Buffer {
    char *data; /* NULL, or followed by a NUL that `size` does not count */
    size_t size;
    size_t capacity;
    bool failed;
} Buffer;

void buffer_deinit(Buffer *buffer);

/* Shortens the buffer to `size` bytes, keeps its memory and forgets a failure. */
void buffer_truncate(Buffer *buffer, size_t size);

/* Removes the first `size` bytes. */
void buffer_consume(Buffer *buffer, size_t size);

/* Lengthens the buffer and returns the new bytes for the caller to fill, or NULL. */
void *buffer_extend(Buffer *buffer, size_t size);

void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_append_text(Buffer *buffer, const char *text);
void buffer_append_byte(Buffer *buffer, uint8_t byte);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF(2, 3);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) PRINTF(2, 0);

enum { NUMBER_MAX_BYTES = 10 }; /* 64 bits, 7 to a byte */

/* The binary forms that a Cursor reads: unsigned LEB128, and bytes after their count. */
void buffer_put_number(Buffer *buffer, uint64_t number);
void buffer_put_blob(Buffer *buffer, const void *data, size_t size);
void buffer_put_text(Buffer *buffer, const char *text);
void buffer_put_numbers(Buffer *buffer, const uint64_t *numbers, size_t count);

#define BUFFER_PUT_NUMBERS(buffer, ...)                                                            \
    buffer_put_numbers(buffer, (uint64_t[]){__VA_ARGS__}, ARRAY_LEN(((uint64_t[]){__VA_ARGS__})))

static inline int buffer_status(const Buffer *buffer)
{
    return buffer->failed ? -ENOMEM : 0;
}

static inline const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

#include "common/base/buffer.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "common/base/vec.h"

enum { LEAST_ROOM_BYTES = 64 };

void buffer_deinit(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}

void buffer_truncate(Buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size = size;
    buffer->failed = false;
    if (buffer->data)
        buffer->data[size] = '\0';
}

void buffer_consume(Buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void *buffer_extend(Buffer *buffer, size_t size)
{
    if (!buffer->failed && buffer->capacity - buffer->size <= size)
        buffer->failed =
            size > SIZE_MAX / 2 || vec_grow(&buffer->data, &buffer->capacity, buffer->size,
                                            size + LEAST_ROOM_BYTES, 1) < 0;
    if (buffer->failed)
        return NULL;
    char *room = buffer->data + buffer->size;
    room[size] = '\0';
    buffer->size += size;
    return room;
}

void buffer_append(Buffer *buffer, const void *data, size_t size)
{
    void *room = buffer_extend(buffer, size);
    if (room && size > 0)
        memcpy(room, data, size);
}

void buffer_append_text(Buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_byte(Buffer *buffer, uint8_t byte)
{
    buffer_append(buffer, &byte, 1);
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof(small), format, arguments);
    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof(small)) {
        buffer_append(buffer, small, (size_t)length);
    } else {
        char *room = buffer_extend(buffer, (size_t)length);
        if (room)
            vsnprintf(room, (size_t)length + 1, format, again);
    }
    va_end(again);
}

void buffer_put_number(Buffer *buffer, uint64_t number)
{
    buffer_put_numbers(buffer, &number, 1);
}

void buffer_put_blob(Buffer *buffer, const void *data, size_t size)
{
    buffer_put_number(buffer, size);
    buffer_append(buffer, data, size);
}

void buffer_put_text(Buffer *buffer, const char *text)
{
    buffer_put_blob(buffer, text, strlen(text));
}

void buffer_put_numbers(Buffer *buffer, const uint64_t *numbers, size_t count)
{
    uint8_t *next = buffer_extend(buffer, count * NUMBER_MAX_BYTES);
    if (!next)
        return;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= 0x80; number >>= 7)
            *next++ = (uint8_t)(number | 0x80);
        *next++ = (uint8_t)number;
    }
    buffer_truncate(buffer, (size_t)((char *)next - buffer->data));
}

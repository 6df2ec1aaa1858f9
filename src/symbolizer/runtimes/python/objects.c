#include "symbolizer/runtimes/python/objects.h"

#include "symbolizer/runtimes/names.h"

bool python_has_type(const PythonHeap *heap, uint64_t object, const char *name)
{
    uint64_t type = python_word(heap, object, PYTHON_OBJECT_TYPE);
    uint64_t text = python_word(heap, type, PYTHON_TYPE_NAME);
    char found[32];
    size_t size = strlen(name) + 1;
    return size <= sizeof(found) && runtime_memory_read(heap->memory, text, found, size) == 0 &&
           memcmp(found, name, size) == 0;
}

bool python_is_alive(const PythonHeap *heap, uint64_t object)
{
    enum { LOCAL_COUNT = 12, SHARED_COUNT = 16, SHARED_FLAG_BITS = 2 };
    if (heap->layout->header)
        return runtime_memory_number(heap->memory, object + LOCAL_COUNT, sizeof(uint32_t)) ||
               runtime_memory_word(heap->memory, object + SHARED_COUNT) >> SHARED_FLAG_BITS;

    /* A count has 32 bits. The allocator puts a pointer, or NULL, in its place. */
    uint64_t count = runtime_memory_word(heap->memory, object);
    return (uint32_t)count != 0 && (uint16_t)(count >> 32) == 0;
}

/* Python keeps each byte of a path that is not UTF-8 as a lone surrogate. */
static void append_character(Buffer *out, uint32_t character)
{
    if (character >= 0xdc80 && character <= 0xdcff)
        buffer_append_byte(out, (uint8_t)character);
    else
        runtime_append_character(out, character);
}

int python_append_str(const PythonHeap *heap, uint64_t object, Buffer *out)
{
    enum { WIDTH_SHIFT = 2, WIDTH_MASK = 7, COMPACT = 0x20, ASCII = 0x40 };
    const PythonStrLayout *str = &heap->layout->str;
    uint64_t state =
        python_field(heap, object, PYTHON_STR_STATE, sizeof(uint32_t)) >> str->state_shift;
    size_t width = (state >> WIDTH_SHIFT) & WIDTH_MASK;
    if (!python_has_type(heap, object, "str") || !(state & COMPACT) || width == 0 ||
        width > sizeof(uint32_t))
        return -EINVAL;

    uint64_t data =
        object + heap->layout->header + (state & ASCII ? str->ascii_data : str->wide_data);
    uint64_t length = python_word(heap, object, PYTHON_OBJECT_LENGTH);
    for (size_t i = 0; i < MIN(length, (uint64_t)SCRIPT_TEXT_MAX_BYTES); i++) {
        uint32_t character = 0;
        TRY(runtime_memory_read(heap->memory, data + i * width, &character, width));
        append_character(out, character);
    }
    return buffer_status(out);
}

int python_append_bytes(const PythonHeap *heap, uint64_t object, size_t max_bytes, Buffer *out)
{
    if (!python_has_type(heap, object, "bytes"))
        return -EINVAL;
    uint64_t size = python_word(heap, object, PYTHON_OBJECT_LENGTH);
    if (size > max_bytes)
        return -EFBIG;
    return runtime_memory_append(heap->memory, object + heap->layout->header + PYTHON_BYTES_DATA,
                                 size, out);
}

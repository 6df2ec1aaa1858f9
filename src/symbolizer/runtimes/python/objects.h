/* Reads the few kinds of Python object that lead to a function's name. */
#pragma once

#include "symbolizer/runtimes/memory.h"
#include "symbolizer/runtimes/python/layout.h"

typedef struct PythonHeap {
    const PythonLayout *layout;
    RuntimeMemory *memory;
} PythonHeap;

/* A field of an object, by its offset from the header, or 0. */
static inline uint64_t python_field(const PythonHeap *heap, uint64_t object, uint64_t offset,
                                    size_t size)
{
    return runtime_memory_number(heap->memory, object + heap->layout->header + offset, size);
}

static inline uint64_t python_word(const PythonHeap *heap, uint64_t object, uint64_t offset)
{
    return python_field(heap, object, offset, sizeof(uint64_t));
}

/* Types are told by name, as a program that embeds Python may have its own copies of them. */
bool python_has_type(const PythonHeap *heap, uint64_t object, const char *name);

/* Whether anything refers to the object. A freed one keeps most of its fields. */
bool python_is_alive(const PythonHeap *heap, uint64_t object);

/* Appends a str as UTF-8, cut at SCRIPT_TEXT_MAX_BYTES characters. Another object is -EINVAL. */
int python_append_str(const PythonHeap *heap, uint64_t object, Buffer *out);

/* Appends all of a bytes object, or fails with -EFBIG. */
int python_append_bytes(const PythonHeap *heap, uint64_t object, size_t max_bytes, Buffer *out);

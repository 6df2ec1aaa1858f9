/*
 * Reads V8's objects. An object is given as V8 points to it, by its address plus 1. What cannot be
 * read is 0, which is no object, so a chain of reads needs one check, at its end.
 */
#pragma once

#include "symbolizer/runtimes/memory.h"
#include "symbolizer/runtimes/node/layout.h"

typedef struct NodeHeap {
    const NodeLayout *layout;
    RuntimeMemory *memory;
} NodeHeap;

#define HEAP_NO_TYPE UINT32_MAX

uint32_t heap_type(const NodeHeap *heap, uint64_t object);

static inline uint64_t heap_number(const NodeHeap *heap, uint64_t object, uint64_t offset,
                                   size_t size)
{
    return v8_is_object(object) ? runtime_memory_number(heap->memory, object - 1 + offset, size)
                                : 0;
}

static inline uint64_t heap_word(const NodeHeap *heap, uint64_t object, uint64_t offset)
{
    return heap_number(heap, object, offset, sizeof(uint64_t));
}

/* A field that holds a small integer. */
static inline int32_t heap_integer(const NodeHeap *heap, uint64_t object, uint64_t offset)
{
    return (int32_t)(heap_word(heap, object, offset) >> 32);
}

/* The object if it has the type, else 0. */
static inline uint64_t heap_as(const NodeHeap *heap, uint64_t object, uint32_t type)
{
    return heap_type(heap, object) == type ? object : 0;
}

/* The length of an array of words or bytes, or of bytecode. */
uint32_t heap_length(const NodeHeap *heap, uint64_t array);

/* An element of an array of words. A weak reference is given as a strong one. */
uint64_t heap_element(const NodeHeap *heap, uint64_t array, uint32_t index);

/* Appends a byte array. -ENOENT is for any other object. */
int heap_append_bytes(const NodeHeap *heap, uint64_t array, Buffer *out);

/* In UTF-16 units. It is 0 for what is no string. */
uint32_t heap_string_length(const NodeHeap *heap, uint64_t string);

/*
 * Copies `count` units from the index `start`. A string may be a tree of others, of which up to
 * `visits` are looked at. One that needs more, or is not as it should be, is -ENOENT.
 */
int heap_string_read(const NodeHeap *heap, uint64_t string, uint32_t start, uint32_t count,
                     unsigned visits, uint16_t *out);

/* Appends the start of a string as UTF-8, enough for a name. What is no string counts as empty. */
int heap_append_string(const NodeHeap *heap, uint64_t string, Buffer *out);

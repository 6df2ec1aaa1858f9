#include "symbolizer/runtimes/node/heap.h"

#include "symbolizer/runtimes/names.h"

enum { ARRAY_LENGTH = 8, ARRAY_DATA = 16 };
enum { WEAK_BIT = 2 };

#define BYTE_ARRAY_MAX_BYTES MIB /* the source positions of some 300,000 instructions */

/* A string's type tells how it is stored. */
enum {
    STRING_TYPES = 128,
    STRING_SHAPE_MASK = 7,
    STRING_SEQUENTIAL = 0,
    STRING_CONS = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16, /* an external one, whose characters only a virtual call finds */
};

enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };
enum { NAME_VISITS_MAX = 1024 }; /* an inferred name has two strings for each of its parts */
enum { STRING_RUN_MAX = 4096 };  /* of units that are copied at once */

/* Units that lie side by side. */
typedef struct StringRun {
    uint64_t address;
    uint32_t count, width;
} StringRun;

uint32_t heap_type(const NodeHeap *heap, uint64_t object)
{
    /* All maps have the same map, which is its own. */
    uint64_t map = heap_word(heap, object, 0), meta_map = heap_word(heap, map, 0);
    if (!v8_is_object(meta_map) || heap_word(heap, meta_map, 0) != meta_map)
        return HEAP_NO_TYPE;
    return (uint32_t)heap_number(heap, map, V8_MAP_TYPE, sizeof(uint16_t));
}

uint32_t heap_length(const NodeHeap *heap, uint64_t array)
{
    return (uint32_t)heap_integer(heap, array, ARRAY_LENGTH);
}

uint64_t heap_element(const NodeHeap *heap, uint64_t array, uint32_t index)
{
    if (index >= heap_length(heap, array))
        return 0;
    return heap_word(heap, array, ARRAY_DATA + index * sizeof(uint64_t)) & ~(uint64_t)WEAK_BIT;
}

int heap_append_bytes(const NodeHeap *heap, uint64_t array, Buffer *out)
{
    uint32_t type = heap_type(heap, array), size = heap_length(heap, array);
    if ((type != heap->layout->types.byte_array &&
         type != heap->layout->types.trusted_byte_array) ||
        size > BYTE_ARRAY_MAX_BYTES)
        return -ENOENT;
    return runtime_memory_append(heap->memory, array - 1 + ARRAY_DATA, size, out);
}

uint32_t heap_string_length(const NodeHeap *heap, uint64_t string)
{
    if (heap_type(heap, string) >= STRING_TYPES)
        return 0;
    return (uint32_t)heap_number(heap, string, STRING_LENGTH, sizeof(uint32_t));
}

/* Goes down to the flat string that holds the unit at `index`, and up to `count` from there. */
static int find_run(const NodeHeap *heap, uint64_t string, uint32_t index, uint32_t count,
                    unsigned *visits, StringRun *out)
{
    while (*visits > 0) {
        --*visits;
        uint32_t type = heap_type(heap, string), length = heap_string_length(heap, string);
        if (index >= length)
            break;
        count = MIN(count, length - index);
        uint32_t width = type & STRING_ONE_BYTE ? 1 : 2, shape = type & STRING_SHAPE_MASK;
        if (shape == STRING_SEQUENTIAL || (shape == STRING_EXTERNAL && !(type & STRING_UNCACHED))) {
            uint64_t units = shape == STRING_SEQUENTIAL ? string - 1 + STRING_FIRST
                                                        : heap_word(heap, string, STRING_SECOND);
            *out = (StringRun){units + (uint64_t)index * width, count, width};
            return 0;
        }

        uint64_t part = heap_word(heap, string, STRING_FIRST);
        if (shape == STRING_SLICED) {
            index += (uint32_t)heap_integer(heap, string, STRING_SECOND);
        } else if (shape == STRING_CONS && index >= heap_string_length(heap, part)) {
            index -= heap_string_length(heap, part);
            part = heap_word(heap, string, STRING_SECOND);
        } else if (shape != STRING_CONS && shape != STRING_THIN) {
            break;
        }
        string = part;
    }
    return -ENOENT;
}

int heap_string_read(const NodeHeap *heap, uint64_t string, uint32_t start, uint32_t count,
                     unsigned visits, uint16_t *out)
{
    for (uint32_t done = 0; done < count;) {
        StringRun run;
        uint8_t bytes[STRING_RUN_MAX];
        TRY(find_run(heap, string, start + done, MIN(count - done, (uint32_t)STRING_RUN_MAX),
                     &visits, &run));
        TRY(runtime_memory_read(heap->memory, run.address,
                                run.width == 1 ? bytes : (void *)(out + done),
                                (size_t)run.count * run.width));
        for (uint32_t i = 0; run.width == 1 && i < run.count; i++)
            out[done + i] = bytes[i];
        done += run.count;
    }
    return 0;
}

int heap_append_string(const NodeHeap *heap, uint64_t string, Buffer *out)
{
    uint16_t units[SCRIPT_TEXT_MAX_BYTES];
    uint32_t count = MIN(heap_string_length(heap, string), (uint32_t)ARRAY_LEN(units));
    TRY(heap_string_read(heap, string, 0, count, NAME_VISITS_MAX, units));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t code = units[i];
        if (code >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            code = 0x10000 + ((code & 0x3ff) << 10 | (units[++i] & 0x3ff));
        runtime_append_character(out, code);
    }
    return buffer_status(out);
}

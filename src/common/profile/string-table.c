#include "common/profile/string-table.h"

#include "common/base/text.h"

#define BLOCK_BYTES (32 * KIB)
_Static_assert(BLOCK_BYTES > STRING_MAX_BYTES, "any string fits a block");

void strings_deinit(Strings *strings)
{
    VEC_FOREACH (block, &strings->blocks)
        free(*block);
    VEC_DEINIT(&strings->blocks);
    VEC_DEINIT(&strings->texts);
    index_deinit(&strings->index);
    *strings = (Strings){0};
}

size_t strings_bytes(const Strings *strings)
{
    return strings->blocks.count * BLOCK_BYTES + VEC_BYTES(&strings->texts) +
           index_bytes(&strings->index);
}

static int make_room(Strings *strings, size_t size)
{
    if (size <= strings->free_bytes)
        return 0;
    TRY(VEC_RESERVE(&strings->blocks, 1));
    char *block = TRY_ALLOC(malloc(BLOCK_BYTES));
    strings->free_start = block;
    strings->free_bytes = BLOCK_BYTES;
    return VEC_PUSH(&strings->blocks, block);
}

static int add_clean(Strings *strings, const char *text, size_t size)
{
    uint64_t hash = hash_bytes(text, size);
    INDEX_FOREACH (id, &strings->index, hash) {
        const char *known = strings_get(strings, id);
        if (strncmp(known, text, size) == 0 && known[size] == '\0')
            return (int)id;
    }

    TRY(make_room(strings, size + 1));
    TRY(VEC_RESERVE(&strings->texts, 1));
    TRY(index_add(&strings->index, hash, strings_count(strings)));
    char *copy = memcpy(strings->free_start, text, size);
    copy[size] = '\0';
    strings->free_start += size + 1;
    strings->free_bytes -= size + 1;
    strings->texts.items[strings->texts.count++] = copy;
    return (int)strings->texts.count;
}

int strings_add_sized(Strings *strings, const char *text, size_t size)
{
    if (size == 0)
        return 0;
    size = MIN(size, (size_t)STRING_MAX_BYTES);
    if (text_clean_length(text, size) == size)
        return add_clean(strings, text, size);

    CLEANUP(buffer_deinit) Buffer clean = {0};
    text_append_clean(&clean, text, size);
    TRY(buffer_status(&clean));
    return add_clean(strings, clean.data,
                     text_clean_length(clean.data, MIN(clean.size, (size_t)STRING_MAX_BYTES)));
}

int strings_add(Strings *strings, const char *text)
{
    return text ? strings_add_sized(strings, text, strlen(text)) : 0;
}

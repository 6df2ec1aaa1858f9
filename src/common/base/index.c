/* Open addressing with linear probing, at most three quarters full. */
#include "common/base/index.h"

#include <string.h>

enum { FIRST_SLOTS = 16 };

static size_t slot_count(const Index *index)
{
    return index->slots ? (size_t)index->mask + 1 : 0;
}

void index_deinit(Index *index)
{
    free(index->slots);
    *index = (Index){0};
}

void index_clear(Index *index)
{
    if (index->slots)
        memset(index->slots, 0, index_bytes(index));
    index->count = 0;
}

size_t index_bytes(const Index *index)
{
    return slot_count(index) * sizeof(IndexSlot);
}

static void put(Index *index, IndexSlot slot)
{
    uint32_t i = slot.hash & index->mask;
    while (index->slots[i].position_plus_one != 0)
        i = (i + 1) & index->mask;
    index->slots[i] = slot;
    index->count++;
}

static int grow(Index *index)
{
    size_t old_count = slot_count(index);
    size_t new_count = MAX(2 * old_count, (size_t)FIRST_SLOTS);
    Index grown = {.slots = calloc(new_count, sizeof(IndexSlot)),
                   .mask = (uint32_t)(new_count - 1)};
    if (!grown.slots)
        return -ENOMEM;

    /* The used slots are gathered first, as a branch on each would be mispredicted. */
    size_t used = 0;
    for (size_t i = 0; i < old_count; i++) {
        IndexSlot slot = index->slots[used] = index->slots[i];
        used += slot.position_plus_one != 0;
    }
    for (size_t i = 0; i < used; i++)
        put(&grown, index->slots[i]);
    free(index->slots);
    *index = grown;
    return 0;
}

int index_add(Index *index, uint64_t hash, size_t position)
{
    if (position >= INDEX_POSITION_LIMIT)
        return -ENOMEM;
    if (!index->slots || index->count >= slot_count(index) / 4 * 3)
        TRY(grow(index));
    put(index, (IndexSlot){(uint32_t)hash, (uint32_t)position + 1});
    return 0;
}

void index_remove(Index *index, uint64_t hash, size_t position)
{
    if (!index->slots)
        return;
    uint32_t mask = index->mask;
    uint32_t hole = (uint32_t)hash & mask;
    for (; index->slots[hole].position_plus_one != position + 1; hole = (hole + 1) & mask)
        if (index->slots[hole].position_plus_one == 0)
            return;

    /* Pull back each later slot whose probe would otherwise stop at the hole. */
    for (uint32_t i = (hole + 1) & mask; index->slots[i].position_plus_one != 0; i = (i + 1) & mask)
        if (((i - index->slots[i].hash) & mask) >= ((i - hole) & mask)) {
            index->slots[hole] = index->slots[i];
            hole = i;
        }
    index->slots[hole] = (IndexSlot){0};
    index->count--;
}

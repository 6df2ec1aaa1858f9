/*
 * A hash index over an array that lives elsewhere: it maps hashes to positions, and the caller
 * compares the keys. All zeros is an empty index. Its slots cannot be listed, so the seed of the
 * hash never shows in the order of any output.
 *
 *     INDEX_FOREACH (i, &index, hash)
 *         if (items[i].key == key)
 *             return i;
 */
#pragma once

#include "common/base/hash.h"
#include "common/base/vec.h"

typedef struct IndexSlot {
    uint32_t hash;
    uint32_t position_plus_one; /* 0 in a free slot */
} IndexSlot;

typedef struct Index {
    IndexSlot *slots;
    uint32_t mask;
    uint32_t count;
} Index;

/* Positions stay below this, so that functions can return one or a negative errno as an int. */
#define INDEX_POSITION_LIMIT (UINT32_C(1) << 30)

void index_deinit(Index *index);
void index_clear(Index *index);
size_t index_bytes(const Index *index);

/* Returns 0 or -ENOMEM. It cannot fail straight after a removal. */
int index_add(Index *index, uint64_t hash, size_t position);
void index_remove(Index *index, uint64_t hash, size_t position);

/* Appends a value to a VEC and indexes it, or does neither. Returns its position or -ENOMEM. */
#define INDEX_PUSH(index, hash, vec, ...)                                                          \
    (VEC_RESERVE(vec, 1) < 0 || index_add(index, hash, (vec)->count) < 0                           \
         ? -ENOMEM                                                                                 \
         : ((vec)->items[(vec)->count] = (__VA_ARGS__), (int)(vec)->count++))

/* Visits each position that was added under `hash`, and now and then another. */
#define INDEX_FOREACH(position, index, hash)                                                       \
    for (uint32_t position, position##_probe = (uint32_t)(hash);                                   \
         index_next(index, (uint32_t)(hash), &position##_probe, &position);)

static inline bool index_next(const Index *index, uint32_t hash, uint32_t *probe,
                              uint32_t *position)
{
    if (!index->slots)
        return false;
    for (;;) {
        IndexSlot slot = index->slots[(*probe)++ & index->mask];
        if (slot.position_plus_one == 0)
            return false;
        if (slot.hash == hash) {
            *position = slot.position_plus_one - 1;
            return true;
        }
    }
}

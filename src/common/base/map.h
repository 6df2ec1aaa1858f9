/* A hash map from 64-bit keys to pointers that it does not own. All zeros is an empty map. */
#pragma once

#include "common/base/index.h"
#include "common/base/vec.h"

typedef struct MapEntry {
    uint64_t key;
    void *value;
} MapEntry;

typedef struct Map {
    VEC(MapEntry) entries; /* in no order; a removal moves the last entry into the gap */
    Index index;
} Map;

void map_deinit(Map *map);

/* Returns NULL for a key that is absent. */
void *map_get(const Map *map, uint64_t key);

/* Adds or replaces. Returns 0 or -ENOMEM. */
int map_put(Map *map, uint64_t key, void *value);

/* Returns the value that the key had, or NULL. */
void *map_remove(Map *map, uint64_t key);

/* Visits each value. The body may remove the one that it was given. */
#define MAP_FOREACH(Type, item, map)                                                               \
    for (size_t item##_left = (map)->entries.count, item##_once = 1; item##_once; item##_once = 0) \
        for (Type * item; item##_left > 0 && (item = (map)->entries.items[--item##_left].value);)

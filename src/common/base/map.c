#include "common/base/map.h"

static uint64_t hash_key(uint64_t key)
{
    return hash_pair(key, 0);
}

/* So few entries fill one line of the CPU's cache, and the index would be a second miss. */
enum { SCANNED_MAX = 4 };

static MapEntry *find(const Map *map, uint64_t key)
{
    if (map->entries.count <= SCANNED_MAX) {
        VEC_FOREACH (entry, &map->entries)
            if (entry->key == key)
                return entry;
        return NULL;
    }
    uint64_t hash = hash_key(key);
    INDEX_FOREACH (i, &map->index, hash)
        if (map->entries.items[i].key == key)
            return &map->entries.items[i];
    return NULL;
}

void map_deinit(Map *map)
{
    VEC_DEINIT(&map->entries);
    index_deinit(&map->index);
}

void *map_get(const Map *map, uint64_t key)
{
    const MapEntry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

int map_put(Map *map, uint64_t key, void *value)
{
    MapEntry *entry = find(map, key);
    if (entry) {
        entry->value = value;
        return 0;
    }
    TRY(INDEX_PUSH(&map->index, hash_key(key), &map->entries, (MapEntry){key, value}));
    return 0;
}

void *map_remove(Map *map, uint64_t key)
{
    MapEntry *entry = find(map, key);
    if (!entry)
        return NULL;
    void *value = entry->value;
    size_t position = (size_t)(entry - map->entries.items);
    size_t last = --map->entries.count;

    index_remove(&map->index, hash_key(key), position);
    if (position != last) {
        *entry = map->entries.items[last];
        index_remove(&map->index, hash_key(entry->key), last);
        index_add(&map->index, hash_key(entry->key), position);
    }
    return value;
}

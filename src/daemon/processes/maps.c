#include "daemon/processes/maps.h"

#include <string.h>

#include "common/base/sort.h"

static size_t maps_bytes(uint32_t capacity)
{
    return sizeof(Maps) + capacity * sizeof(Mapping);
}

Maps *maps_ref(Maps *maps)
{
    if (maps)
        maps->references++;
    return maps;
}

void maps_unref(Maps *maps, Files *files)
{
    if (!maps || --maps->references > 0)
        return;
    for (uint32_t i = 0; i < maps->count; i++)
        files_unref(files, maps->mappings[i].file);
    files->bytes -= maps_bytes(maps->capacity);
    free(maps);
}

/* The position of the first mapping that ends above `address`. */
static uint32_t first_above(const Maps *maps, uint64_t address)
{
    return (uint32_t)PARTITION_POINT(i, maps->count, maps->mappings[i].end <= address);
}

Mapping *maps_find(Maps *maps, uint64_t address)
{
    if (!maps)
        return NULL;
    uint32_t i = first_above(maps, address);
    return i < maps->count && maps->mappings[i].start <= address ? &maps->mappings[i] : NULL;
}

const Mapping *maps_find_file(const Maps *maps, uint64_t start, uint64_t end)
{
    for (uint32_t i = maps ? first_above(maps, start) : 0;
         maps && i < maps->count && maps->mappings[i].start < end; i++)
        if (maps->mappings[i].file)
            return &maps->mappings[i];
    return NULL;
}

bool maps_find_gap(const Maps *maps, uint64_t address, uint64_t *out_start, uint64_t *out_end)
{
    uint32_t i = maps ? first_above(maps, address) : 0;
    bool has_above = maps && i < maps->count;
    if (has_above && maps->mappings[i].start <= address)
        return false;
    *out_start = i > 0 ? maps->mappings[i - 1].end : 0;
    *out_end = has_above ? maps->mappings[i].start : UINT64_MAX;
    return true;
}

/* Unshares `*maps`, with room to split one mapping and add another. NULL if there is no room. */
static Maps *make_writable(Maps **maps, Files *files)
{
    Maps *old = *maps;
    uint32_t count = old ? old->count : 0;
    if (old && old->references == 1 && count + 2 <= old->capacity)
        return old;

    uint32_t capacity = count + count / 2 + 8;
    Maps *copy = files->bytes < files->max_bytes ? malloc(maps_bytes(capacity)) : NULL;
    if (copy) {
        *copy = (Maps){.references = 1, .count = count, .capacity = capacity};
        files->bytes += maps_bytes(capacity);
        for (uint32_t i = 0; i < count; i++) {
            copy->mappings[i] = old->mappings[i];
            file_ref(copy->mappings[i].file);
        }
    }
    maps_unref(old, files);
    return *maps = copy;
}

static void put(Maps *maps, uint32_t position, Mapping mapping)
{
    if (maps->count >= MAPPINGS_MAX)
        return;
    Mapping *at = &maps->mappings[position];
    memmove(at + 1, at, (maps->count++ - position) * sizeof(*at));
    *at = mapping;
    file_ref(mapping.file);
}

static Mapping part_from(Mapping mapping, uint64_t start)
{
    mapping.file_offset += start - mapping.start;
    mapping.start = start;
    return mapping;
}

/* Returns the position of the gap. */
static uint32_t clear_range(Maps *maps, Files *files, uint64_t start, uint64_t end)
{
    Mapping *all = maps->mappings;
    uint32_t first = first_above(maps, start);
    if (first < maps->count && all[first].start < start) {
        if (all[first].end > end)
            put(maps, first + 1, part_from(all[first], end));
        all[first++].end = start;
    }

    uint32_t last = first;
    for (; last < maps->count && all[last].end <= end; last++)
        files_unref(files, all[last].file);
    if (last < maps->count && all[last].start < end)
        all[last] = part_from(all[last], end);

    memmove(&all[first], &all[last], (maps->count - last) * sizeof(*all));
    maps->count -= last - first;
    return first;
}

void maps_remove(Maps **maps, Files *files, uint64_t start, uint64_t end)
{
    if (*maps && make_writable(maps, files))
        clear_range(*maps, files, start, end);
}

static bool is_like(const Mapping *known, const Mapping *anonymous)
{
    return known && !known->file && known->mapped_by == anonymous->mapped_by &&
           known->shared_inode == anonymous->shared_inode;
}

/* A JIT makes its pages executable one by one, again and again. They are kept as a few ranges. */
static bool merge_anonymous(Maps *maps, Mapping *mapping)
{
    const Mapping *below = mapping->start > 0 ? maps_find(maps, mapping->start - 1) : NULL;
    const Mapping *within = maps_find(maps, mapping->start);
    const Mapping *above = maps_find(maps, mapping->end);
    if (is_like(within, mapping) && within->end >= mapping->end)
        return false;
    if (is_like(below, mapping))
        mapping->start = below->start;
    if (is_like(above, mapping))
        mapping->end = above->end;
    return true;
}

void maps_insert(Maps **maps, Files *files, const Mapping *mapping)
{
    Mapping added = *mapping;
    if (!added.file && !merge_anonymous(*maps, &added))
        return;
    if (make_writable(maps, files))
        put(*maps, clear_range(*maps, files, added.start, added.end), added);
}

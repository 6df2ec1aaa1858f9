/*
 * Large sums are also stored in two abridged forms, in which a module's stand-in takes the samples
 * of the functions that are left out:
 *
 * - Without functions. The totals of each program, cgroup and module stay exact.
 * - Without programs and cgroups, and with only the commonest functions. Each of those is kept
 * whole, with all that share its module and name. For the others their stand-in has a Cumulative
 * that is no sum, but a bound: none of them had more.
 */
#pragma once

#include <string.h>

#include "common/base/sort.h"
#include "common/profile/frames.h"

#define STAND_IN_SIZE UINT64_MAX /* the other symbols of sums have no size */

static inline bool location_is_stand_in(const Catalog *catalog, uint32_t location)
{
    return catalog->symbols.items[catalog->locations.items[location].symbol].size == STAND_IN_SIZE;
}

static inline bool cumulative_is_bound(const Profile *sums, const Cumulative *total)
{
    return !total->of_module && location_is_stand_in(&sums->catalog, total->location);
}

/* These hashes are the same in all the profiles that one process reads. */
typedef struct FunctionHash {
    uint64_t function; /* of its module and name */
    uint64_t module;
} FunctionHash;

typedef VEC(FunctionHash) FunctionList; /* in order of `function` */

static inline uint64_t hash_module(const char *path, const char *build_id)
{
    const char *identity = *build_id ? build_id : path;
    return hash_pair(hash_bytes(identity, strlen(identity)), identity == path);
}

static inline uint64_t hash_module_at(const Catalog *catalog, uint32_t position)
{
    const Module *module = &catalog->modules.items[position];
    return hash_module(catalog_text(catalog, module->name),
                       catalog_text(catalog, module->build_id));
}

static inline FunctionHash hash_function(uint64_t module, const char *name)
{
    return (FunctionHash){hash_pair(module, hash_bytes(name, strlen(name))), module};
}

/* Of the innermost function at a location. */
static inline FunctionHash hash_function_at(const Catalog *catalog, uint32_t location)
{
    Frame frame = location_frame(catalog, location, 0);
    return hash_function(hash_module_at(catalog, frame.module), catalog_text(catalog, frame.name));
}

static inline bool function_list_has(const FunctionList *list, FunctionHash hash)
{
    size_t found = PARTITION_POINT(i, list->count, list->items[i].function < hash.function);
    return found < list->count && list->items[found].function == hash.function;
}

/*
 * The executable mappings of an address space, sorted and without overlap. NULL is the empty set.
 *
 * They are copied on write. So a fork costs one reference, and a pending sample keeps the mappings
 * of its own time by holding another. The kernel reports no munmap, so a mapping stays until
 * another covers it.
 */
#pragma once

#include "daemon/processes/files.h"

enum { MAPPINGS_MAX = 16384 }; /* beyond this, a new mapping has no names */

typedef struct Mapping {
    uint64_t start, end;
    uint64_t file_offset; /* of `start` */
    uint64_t since_ns;
    File *file; /* NULL for code that has none */

    /* Of code that has no file. */
    pid_t mapped_by;       /* 0 if not known; another process's if it was inherited */
    uint32_t shared_inode; /* of the shared memory that holds it, or 0 if it is private */
} Mapping;

typedef struct Maps {
    unsigned references;
    uint32_t count, capacity;
    Mapping mappings[];
} Maps;

Maps *maps_ref(Maps *maps);
void maps_unref(Maps *maps, Files *files);

/*
 * These replace whatever lies in the range. Without room for that they drop all mappings, so that
 * nothing outdated is left. An insert takes its own reference to the file.
 */
void maps_insert(Maps **maps, Files *files, const Mapping *mapping);
void maps_remove(Maps **maps, Files *files, uint64_t start, uint64_t end);

/* The first mapping of a file that overlaps the range, or NULL. */
const Mapping *maps_find_file(const Maps *maps, uint64_t start, uint64_t end);

Mapping *maps_find(Maps *maps, uint64_t address);

/* Whether `address` is in no mapping. Only then are the bounds of that gap set. */
bool maps_find_gap(const Maps *maps, uint64_t address, uint64_t *out_start, uint64_t *out_end);

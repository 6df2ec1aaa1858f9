/*
 * The inflated DWARF of one compressed file, in the cache on disk. Samples keep reaching new units,
 * and each needs all the sections. Mapped from here, they are inflated only once, and take no heap.
 */
#pragma once

#include "symbolizer/dwarf/dwarf-file.h"
#include "symbolizer/modules/cache-file.h"

/* All zeros is one that is not open, and has no sections. */
typedef struct SectionCache {
    bool is_open;
    bool has_stored; /* it is tried once, and so outlasts closing */
    CacheFile file;
    InflatedSections sections;
} SectionCache;

/* Does nothing if it is open. `key` is that of the file's other tables. */
void section_cache_open(SectionCache *cache, const Finder *finder, const CacheKey *key,
                        const ElfFile *file);

/* No DwarfFile may be using the sections. */
void section_cache_close(SectionCache *cache);

/* Whether the sections can no longer be relied on. */
bool section_cache_has_changed(const SectionCache *cache);

/* Stores what `dwarf` had to inflate. Returns whether opening the cache anew would give more. */
bool section_cache_store(SectionCache *cache, const Finder *finder, const DwarfFile *dwarf);

#include "symbolizer/modules/section-cache.h"

/* Less is quickly inflated again, and more would push many other files out of the cache. */
#define INFLATED_MIN_BYTES MIB
#define INFLATED_MAX_BYTES (16 * MIB)

enum { RECORD_SECTIONS = 1 }; /* plus the section's kind */

void section_cache_open(SectionCache *cache, const Finder *finder, const CacheKey *key,
                        const ElfFile *file)
{
    if (cache->is_open)
        return;
    cache->is_open = true;
    size_t bytes = dwarf_file_estimate(file, DWARF_FOR_NAMES);
    if (bytes < INFLATED_MIN_BYTES || bytes > INFLATED_MAX_BYTES)
        return;
    cache_file_open(&cache->file, finder,
                    &(CacheKey){key->build, key->file, .content = CACHE_OF_SECTIONS});
    for (DwarfSectionKind kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        cache->sections.bytes[kind] = cache_file_map(&cache->file, RECORD_SECTIONS + kind);
        cache_file_release_pages(&cache->file);
    }
    if (cache->file.is_damaged)
        cache->sections = (InflatedSections){0};
}

void section_cache_close(SectionCache *cache)
{
    cache_file_close(&cache->file);
    *cache = (SectionCache){.has_stored = cache->has_stored};
}

bool section_cache_has_changed(const SectionCache *cache)
{
    return cache->file.bytes && cache_file_has_changed(&cache->file);
}

bool section_cache_store(SectionCache *cache, const Finder *finder, const DwarfFile *dwarf)
{
    if (cache->has_stored || !cache->file.is_open || finder->cache_access != CACHE_WRITE)
        return false;
    for (DwarfSectionKind kind = 0; kind < DEBUG_SECTION_COUNT; kind++) {
        const DwarfSection *section = &dwarf->sections[kind];
        if (!section->is_inflated || section->bytes.left == 0)
            continue;
        cache_file_store_with(&cache->file, finder, RECORD_SECTIONS + kind, section->bytes);
        cache->has_stored = true;
    }
    return cache->has_stored;
}

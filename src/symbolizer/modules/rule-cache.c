#include "symbolizer/modules/rule-cache.h"

enum { STORED_AT_ONCE_MIN = 16 };

static uint64_t hash_of(uint64_t elf_address, bool in_call)
{
    return hash_pair(elf_address, in_call);
}

const UnwindRow *rule_cache_find(const RuleCache *cache, uint64_t elf_address, bool in_call)
{
    INDEX_FOREACH (i, &cache->index, hash_of(elf_address, in_call)) {
        const CachedRule *rule = &cache->rules.items[i];
        if (rule->elf_address == elf_address && rule->in_call == in_call)
            return &rule->row;
    }
    return NULL;
}

int rule_cache_add(RuleCache *cache, uint64_t elf_address, bool in_call, const UnwindRow *row)
{
    if (cache->file.is_open && cache->rules.count < CACHED_RULES_MAX &&
        (in_call || (row->rule.flags & UNWIND_FROM_CODE)) &&
        !rule_cache_find(cache, elf_address, in_call))
        TRY(INDEX_PUSH(&cache->index, hash_of(elf_address, in_call), &cache->rules,
                       (CachedRule){elf_address, *row, in_call}));
    return 0;
}

static int take_record(RuleCache *cache, Cursor in)
{
    while (in.left > 0) {
        CachedRule rule;
        cursor_read(&in, &rule, sizeof(rule));
        if (in.failed || !unwind_row_is_valid(&rule.row)) {
            cache_file_drop(&cache->file);
            return 0;
        }
        TRY(rule_cache_add(cache, rule.elf_address, rule.in_call, &rule.row));
    }
    return 0;
}

int rule_cache_open(RuleCache *cache, const Finder *finder, const FileIdentity *id)
{
    CacheFile *file = &cache->file;
    if (file->is_open || finder->cache_access == CACHE_NONE || id->fingerprint == 0)
        return 0;
    cache_file_open(file, finder, &(CacheKey){finder->build, *id, .content = CACHE_OF_RULES});
    CLEANUP(buffer_deinit) Buffer record = {0};
    for (size_t i = 0; i < file->records.entries.count; i++)
        if (cache_file_read(file, file->records.entries.items[i].key, &record))
            TRY(take_record(cache, cursor_of(record.data, record.size)));
    cache->stored_count = file->is_damaged ? 0 : cache->rules.count;
    cache_file_unmap(file);
    return 0;
}

void rule_cache_store(RuleCache *cache, const Finder *finder)
{
    size_t count = cache->rules.count - cache->stored_count;
    if (count < MAX((size_t)STORED_AT_ONCE_MIN, cache->stored_count / 2) ||
        finder->cache_access != CACHE_WRITE)
        return;
    CLEANUP(buffer_deinit) Buffer record = {0};
    buffer_append(&record, cache->rules.items + cache->stored_count, count * sizeof(CachedRule));
    cache_file_add(&cache->file, stable_hash_bytes(record.data, record.size) | 1, &record);
    cache_file_store(&cache->file, finder);
    cache->stored_count = cache->rules.count;
}

size_t rule_cache_bytes(const RuleCache *cache)
{
    return VEC_BYTES(&cache->rules) + index_bytes(&cache->index);
}

void rule_cache_deinit(RuleCache *cache)
{
    cache_file_close(&cache->file);
    VEC_DEINIT(&cache->rules);
    index_deinit(&cache->index);
    cache->stored_count = 0;
}

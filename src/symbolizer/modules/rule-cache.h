/*
 * The unwind rules of one file that are kept in the cache on disk: those of calls, which come again
 * in every run, and those that were worked out from code, which is slow. Other addresses seldom
 * repeat, and .eh_frame has an index for them.
 */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/modules/cache-file.h"

enum { CACHED_RULES_MAX = 16384 }; /* for one file; further ones are worked out each time */

typedef struct CachedRule {
    uint64_t elf_address;
    UnwindRow row;
    uint32_t in_call;
} CachedRule;

/* All zeros is one that is not open, and so finds and keeps nothing. */
typedef struct RuleCache {
    CacheFile file;
    VEC(CachedRule) rules;
    Index index;
    size_t stored_count; /* the later rules are new */
} RuleCache;

/* Does nothing if it is open. Returns 0 or -ENOMEM. */
int rule_cache_open(RuleCache *cache, const Finder *finder, const FileIdentity *id);
void rule_cache_deinit(RuleCache *cache);
size_t rule_cache_bytes(const RuleCache *cache);

/* NULL if it has none. */
const UnwindRow *rule_cache_find(const RuleCache *cache, uint64_t elf_address, bool in_call);

/* Takes a row that owes nothing to another file, if it is worth keeping. Returns 0 or -ENOMEM. */
int rule_cache_add(RuleCache *cache, uint64_t elf_address, bool in_call, const UnwindRow *row);

/* Stores the new rules, once they add half to the stored ones, so that writes grow rare. */
void rule_cache_store(RuleCache *cache, const Finder *finder);

/*
 * Every address that a recording has met, with its unwind rule and its name once those are known.
 *
 * The table outlives windows, which is why a warm recording seldom needs the symbolizer. It only
 * grows. To bound it, a new window is now and then given a new one, and the old one goes with its
 * last reference.
 */
#pragma once

#include "common/profile/catalog.h"
#include "daemon/stacks/unwind-ranges.h"

#define NO_LOCATION UINT32_MAX

/* These sites are always there, and have no file. */
enum { OFFSET_UNMAPPED, OFFSET_EXCLUDED, OFFSET_OVERFLOW };

typedef struct OffsetKey {
    uint64_t offset; /* in the file, or a runtime address in JIT code and the kernel */
    uint32_t file;   /* a File's id */

    /* 0, but for JIT code: its addresses get used again, so their names don't last. */
    uint32_t beat;
} OffsetKey;

typedef struct ModuleOffset {
    OffsetKey key;
    UnwindRule rule;
    uint32_t location;                   /* in the catalog, or NO_LOCATION */
    uint32_t last_caller : 30;           /* the site that followed it in the last stack */
    bool name_asked : 1, rule_asked : 1; /* it is on the list, or with the symbolizer */
} ModuleOffset;

typedef struct OffsetTable {
    _Atomic unsigned references;
    VEC(ModuleOffset) all;
    Index index;
    Catalog catalog;
    UnwindRanges ranges;
    U32Vec want_name, want_rule, want_code; /* sites to ask about */
    VEC(bool) code_asked;                   /* by symbol; it is not asked for twice */
    unsigned code_requests;                 /* under way */
} OffsetTable;

int offset_table_new(OffsetTable **out);
OffsetTable *offset_table_ref(OffsetTable *sites);
void offset_table_unref(OffsetTable *sites); /* takes NULL */
size_t offset_table_bytes(const OffsetTable *sites);

static inline uint64_t site_hash(OffsetKey key)
{
    return hash_pair((uint64_t)key.beat << 32 | key.file, key.offset);
}

static inline bool offset_table_has_key(const OffsetTable *sites, uint32_t site, OffsetKey key)
{
    const OffsetKey *known = &sites->all.items[site].key;
    return known->offset == key.offset && known->file == key.file && known->beat == key.beat;
}

/* Returns the site, or -ENOENT. */
static inline int offset_table_find(const OffsetTable *sites, OffsetKey key)
{
    uint64_t hash = site_hash(key);
    INDEX_FOREACH (i, &sites->index, hash)
        if (offset_table_has_key(sites, i, key))
            return (int)i;
    return -ENOENT;
}

/* Adds a site that is not there yet. Returns it, or -ENOMEM. */
int offset_table_add(OffsetTable *sites, OffsetKey key);

/* The symbol of a site, or NULL while it has no name. */
const Symbol *offset_table_symbol(const OffsetTable *sites, uint32_t site);

/*
 * These put a site on a list, unless it has been answered or asked. Without memory they do nothing.
 */
void offset_table_want_name(OffsetTable *sites, uint32_t site);
void offset_table_want_rule(OffsetTable *sites, uint32_t site);
void offset_table_want_code(OffsetTable *sites, uint32_t site);

/*
 * Every address that a recording has met, with its unwind rule and its name once those are known.
 *
 * The table outlives windows, which is why a warm recording seldom needs the symbolizer. It only
 * grows. To bound it, a new window is now and then given a new one, and the old one goes with its
 * last reference.
 */
#pragma once

#include "common/profile/catalog.h"
#include "daemon/tracing/reaches.h"

#define NO_LOCATION UINT32_MAX

/* These sites are always there, and have no file. */
enum { SITE_UNMAPPED, SITE_EXCLUDED, SITE_OVERFLOW };

typedef struct SiteKey {
    uint64_t offset; /* in the file, or a runtime address in JIT code and the kernel */
    uint32_t file;   /* a File's id */

    /* 0, but for JIT code: its addresses get used again, so their names don't last. */
    uint32_t beat;
} SiteKey;

typedef struct Site {
    SiteKey key;
    UnwindRule rule;
    uint32_t location;                   /* in the catalog, or NO_LOCATION */
    uint32_t last_caller : 30;           /* the site that followed it in the last stack */
    bool name_asked : 1, rule_asked : 1; /* it is on the list, or with the symbolizer */
} Site;

typedef struct Sites {
    _Atomic unsigned references;
    VEC(Site) all;
    Index index;
    Catalog catalog;
    Reaches reaches;
    U32Vec want_name, want_rule, want_code; /* sites to ask about */
    VEC(bool) code_asked;                   /* by symbol; it is not asked for twice */
    unsigned code_questions;                /* under way */
} Sites;

int sites_new(Sites **out);
Sites *sites_ref(Sites *sites);
void sites_unref(Sites *sites); /* takes NULL */
size_t sites_bytes(const Sites *sites);

static inline uint64_t site_hash(SiteKey key)
{
    return hash_pair((uint64_t)key.beat << 32 | key.file, key.offset);
}

static inline bool sites_has_key(const Sites *sites, uint32_t site, SiteKey key)
{
    const SiteKey *known = &sites->all.items[site].key;
    return known->offset == key.offset && known->file == key.file && known->beat == key.beat;
}

/* Returns the site, or -ENOENT. */
static inline int sites_find(const Sites *sites, SiteKey key)
{
    uint64_t hash = site_hash(key);
    INDEX_FOREACH (i, &sites->index, hash)
        if (sites_has_key(sites, i, key))
            return (int)i;
    return -ENOENT;
}

/* Adds a site that is not there yet. Returns it, or -ENOMEM. */
int sites_add(Sites *sites, SiteKey key);

/* The symbol of a site, or NULL while it has no name. */
const Symbol *sites_symbol(const Sites *sites, uint32_t site);

/*
 * These put a site on a list, unless it has been answered or asked. Without memory they do nothing.
 */
void sites_want_name(Sites *sites, uint32_t site);
void sites_want_rule(Sites *sites, uint32_t site);
void sites_want_code(Sites *sites, uint32_t site);

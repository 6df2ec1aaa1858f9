#include "symbolizer/worker/cache.h"

#include <malloc.h>

#include "common/base/clock.h"
#include "symbolizer/dwarf/dwarf-file.h"

/* An entry seldom holds over five descriptors, and the usual limit is 1,024. A reader has none. */
enum { FILES_MAX = 160, READERS_MAX = 1024 };

/*
 * Entries used in the last RECENT_NS may fill the busy budget, so that a huge program that keeps
 * running is not read again and again. An older entry stays only if it and all newer ones fit the
 * idle budget.
 */
#define RECENT_NS (30 * NS_PER_S)
#define BUSY_BUDGET_BYTES (192 * MIB)
#define IDLE_TABLE_BUDGET_BYTES (8 * MIB)
#define IDLE_LIBDW_BUDGET_BYTES (2 * MIB)

/* All entries together, even in mid-request. It leaves some of the heap for the uncounted. */
#define TOTAL_BUDGET_BYTES (DWARF_MAX_BYTES + 64 * MIB)

enum { OPEN_COPIES_MAX = 16 }; /* see close_older_copies() */
#define TRIM_DELAY_NS NS_PER_S /* requests come in bursts, which reuse pages */

/*
 * Names are asked for file by file, so only the latest keeps its pages. Rules are asked for every
 * second, and read little but .eh_frame, whose pages they reuse.
 */
enum { RESIDENT_FILES_FOR_RULES = 12 };

/* Runtimes are asked as often, and each request fills the same heap pages with copies of memory. */
#define FREQUENT_TRIM_DELAY_NS (15 * NS_PER_S)

static void entry_deinit(CacheEntry *entry)
{
    binary_freep(&entry->binary);
    jit_freep(&entry->jit);
    kernel_freep(&entry->kernel);
    runtime_reader_freep(&entry->reader);
}

void cache_deinit(Cache *cache)
{
    VEC_FOREACH (entry, &cache->entries)
        entry_deinit(entry);
    VEC_DEINIT(&cache->entries);
    VEC_DEINIT(&cache->tables);
}

static CacheEntry take_out(Cache *cache, CacheEntry *entry)
{
    CacheEntry taken = *entry;
    size_t later = --cache->entries.count - (size_t)(entry - cache->entries.items);
    memmove(entry, entry + 1, later * sizeof(*entry));
    return taken;
}

static void evict(Cache *cache, CacheEntry *entry)
{
    CacheEntry taken = take_out(cache, entry);
    entry_deinit(&taken);
}

static CacheEntry *find(const Cache *cache, const FileIdentity *id)
{
    VEC_FOREACH (entry, &cache->entries)
        if (file_identity_equal(&entry->id, id))
            return entry;
    return NULL;
}

/* The kernel's table costs the most to build, so it goes only by cache_forget(). */
static void make_room(Cache *cache, bool for_reader)
{
    size_t count = 0;
    CacheEntry *oldest = NULL;
    VEC_FOREACH (entry, &cache->entries) {
        if ((entry->id.kind == PINNED_SCRIPTS) != for_reader)
            continue;
        count++;
        if (!oldest || (oldest->kernel && !entry->kernel))
            oldest = entry;
    }
    if (count == (for_reader ? READERS_MAX : FILES_MAX))
        evict(cache, oldest);
}

static void release_pages(CacheEntry *entry)
{
    if (entry->binary && !entry->pages_released)
        binary_release_pages(entry->binary);
    if (entry->kernel && !entry->pages_released)
        kernel_release_pages(entry->kernel);
    entry->pages_released = true;
}

/*
 * Each open copy of a library takes memory of its own, and many are sampled only briefly. So the
 * older ones are closed, but only once: one that is needed again stays open. Returns how many
 * there are.
 */
static size_t close_older_copies(Cache *cache, const FileIdentity *id)
{
    size_t count = 0;
    for (size_t i = cache->entries.count; i-- > 0;) {
        CacheEntry *entry = &cache->entries.items[i];
        if (!entry->binary || entry->id.size != id->size ||
            entry->id.fingerprint != id->fingerprint)
            continue;
        release_pages(entry);
        if (++count >= OPEN_COPIES_MAX && !entry->was_closed_as_copy) {
            binary_close(entry->binary);
            entry->was_closed_as_copy = true;
        }
    }
    return count;
}

CacheEntry *cache_get(Cache *cache, const FileIdentity *id)
{
    CacheEntry *found = find(cache, id);
    CacheEntry entry = found ? take_out(cache, found) : (CacheEntry){.id = *id};
    if (!found)
        make_room(cache, id->kind == PINNED_SCRIPTS);
    size_t resident = cache->is_frequent ? RESIDENT_FILES_FOR_RULES : 1;
    if (cache->entries.count >= resident)
        release_pages(&cache->entries.items[cache->entries.count - resident]);
    entry.is_copy |= close_older_copies(cache, id) > 0 && !found;
    entry.used_ns = monotonic_ns();
    entry.pages_released = false;
    uint64_t delay_ns = cache->is_frequent ? FREQUENT_TRIM_DELAY_NS : TRIM_DELAY_NS;
    cache->trim_due_ns = MIN(cache->trim_due_ns ?: UINT64_MAX, entry.used_ns + delay_ns);
    if (VEC_PUSH(&cache->entries, entry) < 0)
        return NULL;
    return &cache->entries.items[cache->entries.count - 1];
}

void cache_forget(Cache *cache, const FileIdentity *id)
{
    CacheEntry *entry = find(cache, id);
    if (entry && entry->binary)
        binary_close(entry->binary);
    else if (entry)
        evict(cache, entry);
}

static BinaryCost cost_of(const CacheEntry *entry)
{
    if (entry->binary)
        return binary_cost(entry->binary);
    if (entry->reader)
        return (BinaryCost){.table_bytes = runtime_reader_bytes(entry->reader)};
    return (BinaryCost){.table_bytes = entry->jit ? jit_bytes(entry->jit) : 0};
}

static size_t bytes_of(const CacheEntry *entry)
{
    BinaryCost cost = cost_of(entry);
    return cost.table_bytes + cost.libdw_bytes;
}

void cache_make_room(void *context, size_t bytes)
{
    Cache *cache = context;
    VEC_FOREACH (entry, &cache->entries)
        bytes += bytes_of(entry);
    for (size_t i = 0; i + 1 < cache->entries.count && bytes > TOTAL_BUDGET_BYTES; i++) {
        CacheEntry *entry = &cache->entries.items[i];
        if (!entry->binary)
            continue;
        bytes -= bytes_of(entry);
        binary_close_libdw(entry->binary);
        if (bytes + bytes_of(entry) > TOTAL_BUDGET_BYTES)
            binary_free(TAKE(entry->binary));
        bytes += bytes_of(entry);
    }
}

typedef struct Usage {
    uint64_t now_ns;
    size_t bytes;
    bool is_over_idle_budget;
} Usage;

static bool admit(Usage *usage, size_t bytes, uint64_t used_ns, size_t idle_budget_bytes)
{
    bool fits_idle = bytes == 0 || usage->bytes + bytes <= idle_budget_bytes;
    if (!fits_idle &&
        (usage->now_ns - used_ns > RECENT_NS || usage->bytes + bytes > BUSY_BUDGET_BYTES))
        return false;
    usage->is_over_idle_budget |= !fits_idle;
    usage->bytes += bytes;
    return true;
}

static void trim(Cache *cache, uint64_t now_ns)
{
    Usage tables = {.now_ns = now_ns}, libdw = tables;
    for (size_t i = cache->entries.count; i-- > 0;) {
        CacheEntry *entry = &cache->entries.items[i];
        release_pages(entry);
        BinaryCost cost = cost_of(entry);
        if (!admit(&tables, cost.table_bytes, entry->used_ns, IDLE_TABLE_BUDGET_BYTES))
            evict(cache, entry);
        else if (!admit(&libdw, cost.libdw_bytes, cost.libdw_used_ns, IDLE_LIBDW_BUDGET_BYTES))
            binary_close_libdw(entry->binary);
    }
    malloc_trim(0);
    cache->trim_due_ns =
        tables.is_over_idle_budget || libdw.is_over_idle_budget ? now_ns + RECENT_NS : 0;
}

int cache_trim(Cache *cache)
{
    uint64_t now_ns = monotonic_ns();
    if (cache->trim_due_ns != 0 && cache->trim_due_ns <= now_ns)
        trim(cache, now_ns);
    return cache->trim_due_ns != 0 ? (int)((cache->trim_due_ns - now_ns) / NS_PER_MS) + 1 : -1;
}

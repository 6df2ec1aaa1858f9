#include "history/store/inventory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/cursor.h"
#include "common/base/disk.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/sort.h"
#include "history/store/database.h"

#define CACHE_NAME "/.inventory"
#define CACHE_MAX_BYTES (256 * MIB)

/* Raise it whenever StretchSummary or MaintenanceState changes. */
enum { CACHE_VERSION = 3 };

enum {
    BLOCK_BYTES = 4096,
    FAILURES_MAX = 3, /* fewer may be a passing shortage */
    RANKS_PER_DAY = 1 << 20,
    AGED_OUT_MAX =
        256, /* beyond it the earliest is dropped, whose snapshots may then enter again */
};

void inventory_deinit(Inventory *inventory)
{
    VEC_DEINIT(&inventory->entries);
    VEC_DEINIT(&inventory->closed_hosts);
}

static uint64_t hash_cache(const void *data, size_t size)
{
    return stable_hash_pair(CACHE_VERSION, stable_hash_bytes(data, size));
}

static int decode(Inventory *inventory, Cursor *cursor)
{
    cursor_read(cursor, &inventory->progress, sizeof(inventory->progress));
    while (cursor->left > 0) {
        InventoryEntry entry = {0};
        Cursor host = cursor_blob(cursor);
        cursor_read(&host, entry.name.host, MIN(host.left, (size_t)HOST_NAME_MAX_BYTES));
        entry.name.day = cursor_number(cursor, UINT64_MAX);
        cursor_read(cursor, &entry.summary, sizeof(entry.summary));
        if (entry.summary.kind == STRETCH_FOREIGN) /* an upgrade or a chown may have ended that */
            entry.summary.kind = STRETCH_UNREAD;
        TRY(VEC_PUSH(&inventory->entries, entry));
    }
    return cursor_status(cursor);
}

bool inventory_load(Inventory *inventory, const char *folder)
{
    CLEANUP(buffer_deinit) Buffer cache = {0};
    io_read_file(AT_FDCWD, path_with_suffix(folder, CACHE_NAME).text, CACHE_MAX_BYTES, &cache);
    Cursor cursor = cursor_of(cache.data, cache.size);
    uint64_t checksum = cursor_u64(&cursor);
    if (checksum == hash_cache(cursor.next, cursor.left) && decode(inventory, &cursor) >= 0)
        return true;
    inventory_deinit(inventory);
    *inventory = (Inventory){0};
    return false;
}

void inventory_save(const Inventory *inventory, const char *folder)
{
    CLEANUP(buffer_deinit) Buffer cache = {0};
    uint64_t checksum = 0;
    buffer_append(&cache, &checksum, sizeof(checksum));
    buffer_append(&cache, &inventory->progress, sizeof(inventory->progress));
    VEC_FOREACH (entry, &inventory->entries) {
        buffer_put_text(&cache, entry->name.host);
        buffer_put_number(&cache, entry->name.day);
        buffer_append(&cache, &entry->summary, sizeof(entry->summary));
    }
    if (cache.failed)
        return;
    checksum = hash_cache(cache.data + sizeof(checksum), cache.size - sizeof(checksum));
    memcpy(cache.data, &checksum, sizeof(checksum));
    disk_replace(AT_FDCWD, path_with_suffix(folder, CACHE_NAME).text, &cache, 0640, true);
}

static bool is_own_file(const InventoryEntry *entry)
{
    return entry->summary.kind != STRETCH_DAMAGED && entry->summary.kind != STRETCH_AGED_OUT;
}

static size_t seek(const Inventory *inventory, const StretchName *name)
{
    return PARTITION_POINT(i, inventory->entries.count,
                           stretch_name_compare(&inventory->entries.items[i].name, name) < 0);
}

InventoryEntry *inventory_find(const Inventory *inventory, const StretchName *name)
{
    for (size_t i = seek(inventory, name); i < inventory->entries.count; i++) {
        InventoryEntry *entry = &inventory->entries.items[i];
        if (stretch_name_compare(&entry->name, name) != 0)
            break;
        if (is_own_file(entry))
            return entry;
    }
    return NULL;
}

InventoryEntry *inventory_add(Inventory *inventory, const StretchName *name, StretchKind kind)
{
    InventoryEntry entry = {.name = *name, .summary.kind = kind};
    size_t i = seek(inventory, name);
    if (VEC_RESERVE(&inventory->entries, 1) < 0)
        return NULL;
    InventoryEntry *place = &inventory->entries.items[i];
    memmove(place + 1, place, (inventory->entries.count++ - i) * sizeof(entry));
    *place = entry;
    return place;
}

void inventory_remove(Inventory *inventory, InventoryEntry *entry)
{
    size_t later = --inventory->entries.count - (size_t)(entry - inventory->entries.items);
    memmove(entry, entry + 1, later * sizeof(*entry));
}

static bool is_aged_out_beside(const InventoryEntry *entry, const StretchName *name, Span span)
{
    Span near = entry->summary.span;
    return entry->summary.kind == STRETCH_AGED_OUT && text_equal(entry->name.host, name->host) &&
           span.start_ns < near.end_ns + NS_PER_DAY && near.start_ns < span.end_ns + NS_PER_DAY;
}

int inventory_note_aged_out(Inventory *inventory, const StretchName *name, Span span)
{
    InventoryEntry *earliest = NULL;
    size_t count = 0;
    VEC_FOREACH (entry, &inventory->entries) {
        if (is_aged_out_beside(entry, name, span)) {
            entry->summary.span = span_hull(entry->summary.span, span);
            return 0;
        }
        if (entry->summary.kind == STRETCH_AGED_OUT &&
            (count++ == 0 || entry->summary.span.end_ns < earliest->summary.span.end_ns))
            earliest = entry;
    }
    if (count >= AGED_OUT_MAX)
        inventory_remove(inventory, earliest);
    TRY_ALLOC(inventory_add(inventory, name, STRETCH_AGED_OUT))->summary.span = span;
    return 0;
}

void inventory_drop_aged_out(Inventory *inventory)
{
    for (size_t i = inventory->entries.count; i-- > 0;)
        if (inventory->entries.items[i].summary.kind == STRETCH_AGED_OUT)
            inventory_remove(inventory, &inventory->entries.items[i]);
}

uint64_t inventory_rank(const InventoryEntry *entry)
{
    return MAX(entry->summary.rank, entry->name.day * RANKS_PER_DAY);
}

void inventory_rank_newest(Inventory *inventory, const StretchName *name)
{
    InventoryEntry *newest = inventory_find(inventory, name);
    VEC_FOREACH (other, &inventory->entries)
        if (other->name.day != name->day && inventory_rank(other) >= inventory_rank(newest))
            newest->summary.rank = inventory_rank(other) + 1;
}

static uint64_t file_bytes(const char *path, const char *suffix)
{
    struct stat status = {0};
    stat(path_with_suffix(path, suffix).text, &status);
    return ((uint64_t)status.st_size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void note_file(StretchSummary *summary, const char *path)
{
    summary->state = database_state(path);
    summary->bytes = file_bytes(path, "") + file_bytes(path, SUFFIX_LOG);
}

static bool belongs_to_stretch(const HistoryFile *file)
{
    return text_equal(file->suffix, SUFFIX_LOG) || text_equal(file->suffix, SUFFIX_LONG);
}

static int scan_damaged(Inventory *found, const char *folder, const HistoryFile *file)
{
    Path path = layout_path(folder, &file->name, file->suffix);
    for (unsigned number = 0; number < DAMAGED_MAX_FILES; number++) {
        Path aside = layout_damaged_path(folder, &file->name, number);
        if (text_equal(path.text, aside.text)) {
            InventoryEntry *entry = TRY_ALLOC(inventory_add(found, &file->name, STRETCH_DAMAGED));
            entry->summary.damaged_number = number;
            note_file(&entry->summary, path.text);
        } else if (text_equal(path.text, path_with_suffix(aside.text, SUFFIX_LOG).text) &&
                   access(aside.text, F_OK) < 0) {
            unlink(path.text);
        }
    }
    return 0;
}

/* Another user's folder is left alone. Any other failure may pass, and must cost no entry. */
static int scan_unlisted(Inventory *found, const char *folder, const HistoryFile *host,
                         Error *error)
{
    if (host->failure == -EACCES || host->failure == -EPERM)
        return VEC_PUSH(&found->closed_hosts, *host);
    return ERROR(error, host->failure, "cannot read %s: %m",
                 layout_host_path(folder, host->name.host).text);
}

static int scan_file(Inventory *found, const Inventory *known, const char *folder,
                     const HistoryFile *file)
{
    Path path = layout_path(folder, &file->name, file->suffix);
    if (!file->suffix[0]) {
        const InventoryEntry *old = inventory_find(known, &file->name);
        if (old && old->summary.state == database_state(path.text))
            return VEC_PUSH(&found->entries, *old);
        InventoryEntry *entry = TRY_ALLOC(inventory_add(found, &file->name, STRETCH_UNREAD));
        entry->summary.is_verifying = true;
        entry->summary.rank = old ? old->summary.rank : 0;
        note_file(&entry->summary, path.text);
    } else if (text_after(file->suffix, SUFFIX_DAMAGED)) {
        return scan_damaged(found, folder, file);
    } else if (text_after(file->suffix, SUFFIX_DRAFT) ||
               (belongs_to_stretch(file) && !inventory_find(found, &file->name))) {
        unlink(path.text);
    }
    return 0;
}

int inventory_scan(Inventory *inventory, const char *folder, Error *error)
{
    AUTO_VEC HistoryFileList files = {0};
    TRY(layout_list(folder, NULL, NULL, &files, error));
    CLEANUP(inventory_deinit) Inventory found = {.progress = inventory->progress};
    VEC_FOREACH (file, &files)
        TRY(file->failure ? scan_unlisted(&found, folder, file, error)
                          : scan_file(&found, inventory, folder, file));
    VEC_FOREACH (entry, &inventory->entries)
        if (entry->summary.kind == STRETCH_AGED_OUT)
            *TRY_ALLOC(inventory_add(&found, &entry->name, STRETCH_AGED_OUT)) = *entry;
    inventory_deinit(inventory);
    *inventory = TAKE(found);
    return 0;
}

/*
 * Sums have no share of the size of their own. Their bytes go to their own level if the stretch has
 * steps of it, or else to the next finer level that it has. So they must be counted last.
 */
static void count_part(StretchSummary *summary, const Contents *contents, const StoredPart *part)
{
    if (part->is_sums) {
        uint64_t level = part->level;
        while (level > LEVEL_WINDOW && summary->levels[level].count == 0)
            level--;
        summary->levels[level].bytes += part->bytes;
        return;
    }
    uint64_t recorded_ns = part_recorded_ns(contents, part);
    if (summary_recorded_ns(summary) == 0)
        summary->oldest_recorded_ns = recorded_ns;
    summary->newest_start_ns = part->span.start_ns;
    LevelSummary *level = &summary->levels[part->level];
    if (level->count++ == 0)
        level->start_ns = part->span.start_ns;
    level->bytes += part->bytes;
    level->recorded_ns += recorded_ns;
}

void summary_update(StretchSummary *summary, const char *path, const Contents *contents)
{
    Slot slot;
    *summary = (StretchSummary){
        .kind = STRETCH_SOUND,
        .rank = summary->rank,
        .next_to_verify = summary->next_to_verify,
        .failures = summary->failures,
        .is_verifying = summary->is_verifying,
        .is_filling = summary->is_filling,
        .lacks_sums = contents_find_unsummed(contents, NULL, &slot),
        .lacks_early_sums =
            contents_find_unsummed(contents, contents_last_entered(contents), &slot),
    };
    note_file(summary, path);
    VEC_FOREACH (window, &contents->windows)
        summary->span = span_hull(summary->span, window->span);
    for (uint64_t is_sums = 0; is_sums <= 1; is_sums++)
        VEC_FOREACH (part, &contents->parts)
            if (part->is_sums == is_sums)
                count_part(summary, contents, part);
}

bool summary_is_stuck(const StretchSummary *summary)
{
    return summary->failures >= FAILURES_MAX;
}

uint64_t summary_recorded_ns(const StretchSummary *summary)
{
    uint64_t recorded_ns = 0;
    for (unsigned level = 0; level < LEVEL_COUNT; level++)
        recorded_ns += summary->levels[level].recorded_ns;
    return recorded_ns;
}

uint64_t inventory_bytes(const Inventory *inventory)
{
    uint64_t bytes = 2 * BLOCK_BYTES; /* the folder, and the inventory's last block */
    const char *host = NULL;
    VEC_FOREACH (entry, &inventory->entries) {
        bytes += sizeof(entry->summary) + sizeof(entry->name.day) + strlen(entry->name.host);
        if (entry->summary.kind == STRETCH_FOREIGN || entry->summary.kind == STRETCH_AGED_OUT)
            continue;
        bytes += entry->summary.bytes;
        if (!host || !text_equal(host, entry->name.host))
            bytes += BLOCK_BYTES; /* its folder */
        host = entry->name.host;
    }
    return bytes;
}

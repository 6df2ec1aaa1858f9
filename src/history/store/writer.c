#include "history/store/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/disk.h"
#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/spool/snapshot-name.h"
#include "history/encoding/blob.h"
#include "history/store/ageing.h"
#include "history/store/stretch.h"

#define LOCK_NAME "/.lock"
#define LIVE_WITHIN_NS (3600 * NS_PER_S)

/* Each window pays for reading this much again, which goes round 2 GB in three days. */
#define VERIFY_BYTES_PER_WINDOW (512 * KIB)
#define VERIFY_PIECE_BYTES (16 * MIB)

struct HistoryWriter {
    char *folder;
    int lock_fd;
    Inventory inventory;
    Stretch stretch;        /* the one that was read last */
    uint64_t stretch_state; /* see database_state(); 0 if it must be read again */
    bool is_unsaved;        /* the inventory */
    bool is_scanned;        /* since history_maintain() last found nothing to do */
    bool is_shrinking;
};

static int scan(HistoryWriter *writer, Error *error)
{
    TRY(inventory_scan(&writer->inventory, writer->folder, error));
    writer->is_scanned = true;
    return 0;
}

static void save(HistoryWriter *writer)
{
    if (TAKE(writer->is_unsaved))
        inventory_save(&writer->inventory, writer->folder);
}

int history_writer_open(const char *folder, HistoryWriter **out, Error *error)
{
    TRY(layout_check_folder(folder, error));
    CLEANUP(history_writer_freep) HistoryWriter *writer = TRY_ALLOC(calloc(1, sizeof(*writer)));
    writer->lock_fd = -1;
    writer->folder = TRY_ALLOC(strdup(folder));
    int r = disk_make_folders(folder, 0750);
    if (r > 0)
        path_sync_parent(folder);
    if (r >= 0)
        r = writer->lock_fd = disk_lock(AT_FDCWD, path_with_suffix(folder, LOCK_NAME).text);
    if (r == -EWOULDBLOCK)
        return ERROR(error, -EBUSY, "another process is writing to the history in %s", folder);
    if (r < 0)
        return ERROR(error, r, "cannot write a history in %s: %m", folder);

    bool was_cached = inventory_load(&writer->inventory, folder);
    TRY(scan(writer, error));
    if (!was_cached)
        writer->inventory.progress.ceiling_bytes = inventory_bytes(&writer->inventory);
    *out = TAKE(writer);
    return 0;
}

void history_writer_free(HistoryWriter *writer)
{
    if (!writer)
        return;
    save(writer);
    closep(&writer->lock_fd);
    stretch_deinit(&writer->stretch);
    inventory_deinit(&writer->inventory);
    free(writer->folder);
    free(writer);
}

static int set_aside(HistoryWriter *writer, const StretchName *name, Error *error)
{
    Path path = layout_path(writer->folder, name, "");
    Path aside = path_with_suffix(path.text, SUFFIX_DAMAGED);
    if (rename(path.text, aside.text) < 0)
        return ERROR(error, negative_errno(), "cannot set the damaged %s aside: %m", path.text);
    log_warning(0, "%s; it is set aside as %s", error ? error_text(error, -EBADMSG) : path.text,
                aside.text);
    return scan(writer, error);
}

/*
 * Takes the result of work on a stretch, and notes what became of it. It gives -EBADMSG once it has
 * set the stretch aside. Like all that call it, it may move the inventory's entries.
 */
static int conclude(HistoryWriter *writer, StretchName name, int result, Error *error)
{
    InventoryEntry *entry = inventory_find(&writer->inventory, &name);
    writer->is_unsaved = true;
    writer->stretch_state = 0;
    if (result >= 0) {
        summary_update(&entry->summary, writer->stretch.path.text, &writer->stretch.contents);
        writer->stretch_state = entry->summary.state;
    } else if (result == -EPROTONOSUPPORT) {
        entry->summary.kind = STRETCH_NEWER;
    } else if (result == -ENOENT) {
        inventory_remove(&writer->inventory, entry);
    } else if (result == -EBADMSG) {
        TRY(set_aside(writer, &name, error));
    }
    return result;
}

/* Makes a stretch of the inventory the current one. */
static int read_stretch(HistoryWriter *writer, StretchName name, Error *error)
{
    Path path = layout_path(writer->folder, &name, "");
    Summary *summary = &inventory_find(&writer->inventory, &name)->summary;
    uint64_t state = database_state(path.text);
    if (state == writer->stretch_state && summary->kind == STRETCH_SOUND)
        return 0;
    summary->is_verifying |= state != summary->state;

    stretch_deinit(&writer->stretch);
    writer->stretch.path = path;
    int r = database_read_contents(path.text, &writer->stretch.contents, error);
    if (r >= 0 && database_has_log(path.text))
        database_recover(path.text, NULL); /* on a full disk the log stays, and is read as it is */
    return conclude(writer, name, r, error);
}

static bool is_gone(int code)
{
    return code == -EBADMSG || code == -ENOENT;
}

/* Returns 1, or 0 if there is no such stretch or it has just been set aside. */
static int read_if_present(HistoryWriter *writer, StretchName name, Error *error)
{
    if (!inventory_find(&writer->inventory, &name))
        return 0;
    int r = read_stretch(writer, name, error);
    return r >= 0 ? 1 : is_gone(r) ? 0 : r;
}

static int read_unread(HistoryWriter *writer, Error *error)
{
    for (size_t i = 0; i < writer->inventory.entries.count; i++) {
        const InventoryEntry *entry = &writer->inventory.entries.items[i];
        if (entry->summary.kind != STRETCH_UNREAD)
            continue;
        int r = read_stretch(writer, entry->name, error);
        if (is_gone(r))
            i = SIZE_MAX; /* the entries have moved, so it starts again */
        else if (r != -EPROTONOSUPPORT)
            TRY(r);
    }
    return 0;
}

static int create_stretch(HistoryWriter *writer, StretchName name, Error *error)
{
    Path host = layout_host_path(writer->folder, name.host);
    int r = SYS(mkdir(host.text, 0777));
    if (r >= 0)
        r = path_sync(writer->folder);
    if (r < 0 && r != -EEXIST)
        return ERROR(error, r, "cannot make %s: %m", host.text);
    Path path = layout_path(writer->folder, &name, "");
    if (access(path.text, F_OK) < 0)
        TRY(database_create(path.text, error));
    Summary *summary =
        &TRY_ALLOC(inventory_add(&writer->inventory, &name, STRETCH_UNREAD))->summary;
    summary->state = database_state(path.text);
    return read_stretch(writer, name, error);
}

/* A window on its way in. */
typedef struct Arrival {
    StretchName name;
    StoredWindow window;
    U64Vec pairs; /* the bits that each pair of boot and event sets in `window.sampled` */
} Arrival;

static void arrival_deinit(Arrival *arrival)
{
    VEC_DEINIT(&arrival->pairs);
}

static uint64_t hash_text(const Profile *profile, StringId id)
{
    const char *text = profile_text(profile, id);
    return stable_hash_bytes(text, strlen(text));
}

static int add_pairs(Arrival *arrival, const Profile *profile, uint32_t source)
{
    uint64_t boot = hash_text(profile, profile->sources.items[source].boot_id);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (!profile_has_sampled(profile, source, event))
            continue;
        uint64_t hash =
            stable_hash_pair(boot, hash_text(profile, profile->events.items[event].name));
        uint64_t bits = 0;
        for (int i = 0; i < 5; i++, hash >>= 6)
            bits |= UINT64_C(1) << (hash % 64);
        arrival->window.sampled |= bits;
        TRY(VEC_PUSH(&arrival->pairs, bits));
    }
    return 0;
}

static int describe(const Buffer *columns, Arrival *arrival, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(blob_decode(columns, &profile, error));
    if (profile.sources.count == 0 || profile.end_ns < profile.start_ns ||
        profile.end_ns > INT64_MAX)
        return ERROR(error, -EINVAL, "it does not say when and where it was recorded");
    StringId host = profile.sources.items[0].host;
    for (uint32_t source = 0; source < profile.sources.count; source++) {
        if (profile.sources.items[source].host != host)
            return ERROR(error, -EINVAL, "it holds several hosts; import their snapshots instead");
        TRY(add_pairs(arrival, &profile, source));
    }
    arrival->window.span = (Span){profile.start_ns, profile.end_ns};
    arrival->window.fingerprint = profile_fingerprint(&profile);
    return stretch_name_of(profile_text(&profile, host), profile.start_ns, &arrival->name, error);
}

static bool may_share_samples(const Arrival *arrival, const StoredWindow *other)
{
    if (!spans_overlap(arrival->window.span, other->span) ||
        (arrival->window.is_recorded && other->is_recorded))
        return false;
    VEC_FOREACH (bits, &arrival->pairs)
        if ((other->sampled & *bits) == *bits)
            return true;
    return false;
}

static int refuse_overlap(const Arrival *arrival, const Stretch *stretch, Error *error)
{
    VEC_FOREACH (other, &stretch->contents.windows)
        if (may_share_samples(arrival, other))
            return ERROR(error, -EEXIST,
                         "it overlaps another profile of the same boot and event in %s, so its "
                         "samples might count twice; import the snapshots, not an export of them",
                         stretch->path.text);
    return 0;
}

static int refuse_overlap_on_other_days(HistoryWriter *writer, const Arrival *arrival, Error *error)
{
    AUTO_VEC U64Vec days = {0};
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_SOUND && entry->name.day != arrival->name.day &&
            spans_overlap(entry->summary.span, arrival->window.span) &&
            text_equal(entry->name.host, arrival->name.host))
            TRY(VEC_PUSH(&days, entry->name.day));
    StretchName name = arrival->name;
    VEC_FOREACH (day, &days) {
        name.day = *day;
        if (TRY(read_if_present(writer, name, error)))
            TRY(refuse_overlap(arrival, &writer->stretch, error));
    }
    return 0;
}

static bool has_entered(const Contents *contents, const StoredWindow *window)
{
    VEC_FOREACH (other, &contents->windows)
        if (other->fingerprint == window->fingerprint &&
            other->span.start_ns == window->span.start_ns)
            return true;
    return false;
}

static int store(HistoryWriter *writer, const Arrival *arrival, const Buffer *columns, Error *error)
{
    if (TRY(read_if_present(writer, arrival->name, error))) {
        if (has_entered(&writer->stretch.contents, &arrival->window))
            return 0;
        TRY(refuse_overlap(arrival, &writer->stretch, error));
    }
    TRY(refuse_overlap_on_other_days(writer, arrival, error));
    if (!TRY(read_if_present(writer, arrival->name, error)))
        TRY(create_stretch(writer, arrival->name, error));
    int r = stretch_add(&writer->stretch, arrival->window, columns, error);
    TRY(conclude(writer, arrival->name, r, error));
    return 1;
}

static void note_arrival(Inventory *inventory, const Arrival *arrival)
{
    VEC_FOREACH (entry, &inventory->entries)
        if (text_equal(entry->name.host, arrival->name.host))
            entry->summary.is_filling = entry->name.day == arrival->name.day;
    uint64_t now_ns = realtime_ns(), end_ns = arrival->window.span.end_ns;
    if (MAX(now_ns, end_ns) - MIN(now_ns, end_ns) < LIVE_WITHIN_NS)
        inventory->progress.live_day = arrival->name.day + 1;
    else if (end_ns > now_ns)
        inventory->progress.live_day = 0;
    inventory->progress.verify_credit_bytes += VERIFY_BYTES_PER_WINDOW;
}

static int add(HistoryWriter *writer, const Buffer *columns, bool is_recorded, Error *error)
{
    CLEANUP(arrival_deinit) Arrival arrival = {.window.is_recorded = is_recorded};
    TRY(describe(columns, &arrival, error));
    TRY(read_unread(writer, error));
    int r = store(writer, &arrival, columns, error);
    if (is_gone(r))
        r = store(writer, &arrival, columns, error);
    if (r > 0)
        note_arrival(&writer->inventory, &arrival);
    return r;
}

int history_add(HistoryWriter *writer, const Buffer *columns, Error *error)
{
    return add(writer, columns, false, error);
}

int history_add_recorded(HistoryWriter *writer, const Buffer *columns, Error *error)
{
    return add(writer, columns, true, error);
}

static bool is_named(const StretchName *name, const char *host)
{
    SpoolSummary summary = {0};
    snprintf(summary.host, sizeof(summary.host), "%s", name->host);
    return text_equal(name->host, host) || text_equal(snapshot_name_of(&summary).host, host);
}

static bool has_seconds(const Contents *contents, Span span)
{
    uint64_t start_s = span.start_ns / NS_PER_S;
    for (size_t i = contents_seek(contents, start_s * NS_PER_S); i < contents->windows.count; i++) {
        Span other = contents->windows.items[i].span;
        if (other.start_ns / NS_PER_S != start_s)
            break;
        if (other.end_ns / NS_PER_S == span.end_ns / NS_PER_S)
            return true;
    }
    return false;
}

int history_holds(HistoryWriter *writer, const char *host, Span span, Error *error)
{
    for (size_t i = 0; i < writer->inventory.entries.count; i++) {
        const InventoryEntry *entry = &writer->inventory.entries.items[i];
        Span all = entry->summary.span;
        if (entry->summary.kind == STRETCH_ERASED) {
            if (span.start_ns / NS_PER_S >= all.start_ns / NS_PER_S && span.end_ns <= all.end_ns &&
                is_named(&entry->name, host))
                return 1;
        } else if (entry->name.day == span.start_ns / NS_PER_DAY && is_named(&entry->name, host) &&
                   TRY(read_if_present(writer, entry->name, error)) &&
                   has_seconds(&writer->stretch.contents, span)) {
            return 1;
        }
    }
    return 0;
}

/* Remembers what has aged out, so that snapshots that outlive it do not enter again. */
static int note_erased(Inventory *inventory, StretchName name, Span span)
{
    InventoryEntry *erased = NULL;
    VEC_FOREACH (entry, &inventory->entries)
        if (entry->summary.kind == STRETCH_ERASED && text_equal(entry->name.host, name.host))
            erased = entry;
    if (!erased)
        erased = TRY_ALLOC(inventory_add(inventory, &name, STRETCH_ERASED));
    erased->summary.span = span_hull(erased->summary.span, span);
    return 0;
}

static int delete_file(HistoryWriter *writer, InventoryEntry *entry, Error *error)
{
    InventoryEntry deleted = *entry;
    bool is_damaged = deleted.summary.kind == STRETCH_DAMAGED;
    Path path = layout_path(writer->folder, &deleted.name, is_damaged ? SUFFIX_DAMAGED : "");
    if (unlink(path.text) < 0 && errno != ENOENT)
        return ERROR(error, negative_errno(), "cannot delete %s: %m", path.text);
    unlink(path_with_suffix(path.text, SUFFIX_LOG).text);
    path_sync_parent(path.text);
    rmdir(layout_host_path(writer->folder, deleted.name.host).text);
    inventory_remove(&writer->inventory, entry);
    writer->is_unsaved = true;
    return is_damaged ? 0 : note_erased(&writer->inventory, deleted.name, deleted.summary.span);
}

static int expire(Stretch *stretch, uint64_t expired_ns, Error *error)
{
    AUTO_VEC StoredPartList parts = {0};
    uint64_t recorded_ns = 0;
    VEC_FOREACH (part, &stretch->contents.parts) {
        if (part->is_sums)
            continue;
        recorded_ns += part_recorded_ns(&stretch->contents, part);
        if (recorded_ns > expired_ns)
            break;
        TRY(VEC_PUSH(&parts, *part));
    }
    return stretch_erase(stretch, &parts, error);
}

static int age(HistoryWriter *writer, const AgeingTask *task, uint64_t max_bytes, Error *error)
{
    if (task->action == AGEING_DELETE)
        return delete_file(writer, task->entry, error);
    StretchName name = task->entry->name;
    TRY(read_stretch(writer, name, error));
    Stretch *stretch = &writer->stretch;
    Slot slot;
    int r = 0;
    if (task->action == AGEING_EXPIRE)
        r = expire(stretch, task->expired_ns, error);
    else if (contents_find_coarsenable(&stretch->contents, task->level, &slot))
        r = stretch_coarsen(stretch, slot,
                            ageing_stacks_max(&writer->inventory, max_bytes, slot.level), error);
    return conclude(writer, name, r, error);
}

/* On a disk that is short of space the history stops growing, but does not shrink. */
static uint64_t size_limit(HistoryWriter *writer, const HistoryLimits *limits)
{
    struct statvfs disk;
    if (statvfs(writer->folder, &disk) < 0)
        return limits->max_bytes;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    uint64_t wanted_bytes =
        disk_bytes_to_keep_free(limits->keep_free_bytes, (uint64_t)disk.f_blocks * disk.f_frsize);
    uint64_t bytes = inventory_bytes(&writer->inventory);
    Progress *progress = &writer->inventory.progress;
    if (free_bytes >= wanted_bytes) {
        progress->ceiling_bytes = bytes;
        return limits->max_bytes;
    }
    uint64_t fitting_bytes = bytes - MIN(bytes, wanted_bytes - free_bytes);
    return MIN(limits->max_bytes, MAX(progress->ceiling_bytes, fitting_bytes));
}

static int age_next(HistoryWriter *writer, const HistoryLimits *limits, Error *error)
{
    AgeingTask task = ageing_for_time(&writer->inventory, limits->keep_ns);
    if (!task.action) {
        task =
            ageing_for_size(&writer->inventory, size_limit(writer, limits), writer->is_shrinking);
        writer->is_shrinking = task.action != AGEING_NOTHING;
    }
    if (!task.action)
        return 0;
    TRY(age(writer, &task, limits->max_bytes, error));
    return 1;
}

static int sum_next(HistoryWriter *writer, Error *error)
{
    VEC_FOREACH (entry, &writer->inventory.entries) {
        Summary summary = entry->summary;
        if (summary.kind != STRETCH_SOUND ||
            !(summary.is_filling ? summary.lacks_early_sums : summary.lacks_sums))
            continue;
        StretchName name = entry->name;
        TRY(read_stretch(writer, name, error));
        const Contents *contents = &writer->stretch.contents;
        Slot slot;
        if (contents_find_unsummed(
                contents, summary.is_filling ? contents_last_entered(contents) : NULL, &slot))
            TRY(conclude(writer, name, stretch_sum(&writer->stretch, slot, error), error));
        return 1;
    }
    return 0;
}

/* The stretches take turns to be verified, each once enough windows have paid for it. */
static void start_verifying(Inventory *inventory)
{
    if (inventory->entries.count == 0)
        return;
    Progress *progress = &inventory->progress;
    Summary *next =
        &inventory->entries.items[progress->verify_turn % inventory->entries.count].summary;
    if (progress->verify_credit_bytes >= next->bytes + VERIFY_BYTES_PER_WINDOW) {
        progress->verify_credit_bytes = 0;
        progress->verify_turn++;
        next->is_verifying = true;
    }
}

static int verify_next(HistoryWriter *writer, Error *error)
{
    start_verifying(&writer->inventory);
    VEC_FOREACH (entry, &writer->inventory.entries) {
        Summary *summary = &entry->summary;
        if (summary->kind != STRETCH_SOUND || !summary->is_verifying)
            continue;
        StretchName name = entry->name;
        writer->stretch_state = 0;
        TRY(read_stretch(writer, name, error));
        int r =
            stretch_verify(&writer->stretch, &summary->next_to_verify, VERIFY_PIECE_BYTES, error);
        if (r == 0) {
            summary->is_verifying = false;
            summary->next_to_verify = 0;
        }
        TRY(conclude(writer, name, r, error));
        return 1;
    }
    return 0;
}

int history_maintain(HistoryWriter *writer, const HistoryLimits *limits, Error *error)
{
    if (!writer->is_scanned)
        TRY(scan(writer, error));
    TRY(read_unread(writer, error));
    int r = verify_next(writer, error) ?: age_next(writer, limits, error) ?: sum_next(writer, error);
    if (is_gone(r) || r == -EPROTONOSUPPORT)
        return 1;
    if (r <= 0) {
        writer->is_scanned = false;
        save(writer);
    }
    return r;
}

/* It rewrites the file even where no part is left to erase, as an earlier try may have died. */
static int forget_in_stretch(Stretch *stretch, Span span, Span *erased, Error *error)
{
    AUTO_VEC StoredPartList overlapping = {0}, parts = {0};
    TRY(contents_cover_span(&stretch->contents, span, false, &overlapping));
    VEC_FOREACH (part, &overlapping) {
        PART_FOREACH_WINDOW (window, &stretch->contents, part) {
            if (spans_overlap(window->span, span)) {
                TRY(VEC_PUSH(&parts, *part));
                *erased = span_hull(*erased, part->span);
                break;
            }
        }
    }
    if (parts.count > 0)
        TRY(stretch_erase(stretch, &parts, error));
    return database_rewrite(stretch->path.text, error);
}

static int forget_stretch(HistoryWriter *writer, StretchName name, Span span, Span *erased,
                          Error *error)
{
    int r = read_stretch(writer, name, error);
    if (r >= 0)
        r = conclude(writer, name, forget_in_stretch(&writer->stretch, span, erased, error), error);
    return is_gone(r) ? 0 : r;
}

/* Of a file that cannot be read only the day is known, and its last window may reach past that. */
static bool may_hold(const InventoryEntry *entry, Span span)
{
    uint64_t start_ns = entry->name.day * NS_PER_DAY;
    Span days = {start_ns, start_ns + 2 * NS_PER_DAY};
    return spans_overlap(entry->summary.kind == STRETCH_SOUND ? entry->summary.span : days, span);
}

static int forget_damaged(HistoryWriter *writer, Span span, Error *error)
{
    for (size_t i = writer->inventory.entries.count; i-- > 0;) {
        InventoryEntry *entry = &writer->inventory.entries.items[i];
        if (entry->summary.kind == STRETCH_DAMAGED && may_hold(entry, span))
            TRY(delete_file(writer, entry, error));
    }
    return 0;
}

static int refuse_newer(const HistoryWriter *writer, Span span, Error *error)
{
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_NEWER && may_hold(entry, span))
            return ERROR(error, -EPROTONOSUPPORT,
                         "%s is from a newer release of perfsnap, so nothing in it was erased; "
                         "upgrade, or delete that file",
                         layout_path(writer->folder, &entry->name, "").text);
    return 0;
}

int history_forget(HistoryWriter *writer, Span span, Span *erased, Error *error)
{
    TRY(scan(writer, error));
    TRY(read_unread(writer, error));
    AUTO_VEC VEC(StretchName) names = {0};
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_SOUND && may_hold(entry, span))
            TRY(VEC_PUSH(&names, entry->name));

    *erased = span;
    VEC_FOREACH (name, &names)
        TRY(forget_stretch(writer, *name, span, erased, error));
    for (int r = 1; r != 0;)
        if (!is_gone(r = sum_next(writer, error)))
            TRY(r);
    TRY(forget_damaged(writer, span, error));
    return refuse_newer(writer, span, error);
}

int history_stats(HistoryWriter *writer, HistoryStats *stats, Error *error)
{
    TRY(read_unread(writer, error));
    *stats = (HistoryStats){0};
    VEC_FOREACH (entry, &writer->inventory.entries)
        stats->bytes += entry->summary.bytes;

    uint64_t start_ns = UINT64_MAX;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        VEC_FOREACH (entry, &writer->inventory.entries)
            if (entry->summary.kind == STRETCH_SOUND && entry->summary.levels[level].count > 0)
                start_ns = MIN(start_ns, entry->summary.levels[level].start_ns);
        stats->steps[level].step_seconds = MAX(level_seconds(level), 1);
        stats->steps[level].start_ns = start_ns == UINT64_MAX ? 0 : start_ns;
    }
    return 0;
}

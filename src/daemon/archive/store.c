#include "daemon/archive/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/archive/exporter.h"
#include "daemon/archive/spools.h"
#include "daemon/archive/state.h"
#include "daemon/symbolization/cache-folder.h"

#define STATE_FILE "archive"
#define STATE_MAX_BYTES MIB

/* The folder's ctime hides another program's change in the same tick as ours, so rescan anyway. */
#define RESCAN_NS (3600 * NS_PER_S)

struct SnapshotStore {
    Folders folders;
    ArchiveState state;
    uint64_t last_spool;
    uint64_t renewals;

    /* A week's folder takes too long to read for each snapshot, so it is read when it changes. */
    StoredSnapshots stored; /* this machine's, by sequence */
    uint64_t folder_changed_ns, scanned_ns;
    uint64_t added_bytes; /* since the last pruning */
};

void store_free(SnapshotStore *store)
{
    if (!store)
        return;
    folders_deinit(&store->folders);
    archive_state_deinit(&store->state);
    VEC_DEINIT(&store->stored);
    free(store);
}

DEFINE_CLEANUP(SnapshotStore, store_free)

static int compare_stored(const void *a, const void *b)
{
    return COMPARE(((const StoredSnapshot *)a)->name.sequence,
                   ((const StoredSnapshot *)b)->name.sequence);
}

int store_list(const Folders *folders, StoredSnapshots *out)
{
    CLEANUP(text_list_deinit) TextList files = {0};
    TRY(disk_list(folders->snapshots_fd, &files));
    VEC_FOREACH (file, &files) {
        StoredSnapshot stored = {0};
        if (snapshot_name_parse(*file, &stored.name) == 0)
            TRY(VEC_PUSH(out, stored));
    }
    VEC_SORT(out, compare_stored);
    return 0;
}

static uint64_t folder_changed_ns(const SnapshotStore *store)
{
    struct stat status;
    return fstat(store->folders.snapshots_fd, &status) < 0 ? 0 : timespec_to_ns(status.st_ctim);
}

/* Returns 1 if the file is one of our snapshots. */
static int add_if_snapshot(SnapshotStore *store, const char *file)
{
    StoredSnapshot stored = {0};
    struct stat status;
    if (snapshot_name_parse(file, &stored.name) < 0 ||
        !archive_state_has_host(&store->state, stored.name.host) ||
        fstatat(store->folders.snapshots_fd, file, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode))
        return 0;
    stored.bytes = (uint64_t)status.st_size;
    store->state.sequence = MAX(store->state.sequence, stored.name.sequence);
    TRY(VEC_PUSH(&store->stored, stored));
    return 1;
}

static int scan_if_changed(SnapshotStore *store)
{
    uint64_t changed_ns = folder_changed_ns(store);
    if (changed_ns == store->folder_changed_ns && store->scanned_ns > 0 &&
        monotonic_ns() - store->scanned_ns < RESCAN_NS)
        return 0;

    CLEANUP(text_list_deinit) TextList files = {0};
    store->scanned_ns = 0;
    TRY(disk_list(store->folders.snapshots_fd, &files));
    store->stored.count = 0;
    VEC_FOREACH (file, &files)
        TRY(add_if_snapshot(store, *file));
    VEC_SORT(&store->stored, compare_stored);
    store->folder_changed_ns = changed_ns;
    store->scanned_ns = monotonic_ns();
    return 0;
}

static int load_state(SnapshotStore *store)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    int r = io_read_file(store->folders.state_fd, STATE_FILE, STATE_MAX_BYTES, &text);
    if (r >= 0)
        r = archive_state_parse(text.data, &store->state);
    if (r == -EBADMSG || r == -EFBIG || r == -EISDIR || r == -EIO)
        folders_set_aside(&store->folders, store->folders.state_fd, STATE_FILE,
                          "numbers go on from the newest snapshot");
    else if (r < 0 && r != -ENOENT)
        return r;

    struct utsname system;
    TRY(SYS(uname(&system)));
    return archive_state_add_host(&store->state, snapshot_host_of(system.nodename).text);
}

static int list_spools(SnapshotStore *store, U64Vec *out)
{
    TRY(spools_list(&(Spools){.folder_fd = store->folders.spool_fd}, out));
    store->last_spool = out->count > 0 ? out->items[out->count - 1] : 0;
    return 0;
}

int store_new(SnapshotStore **out, Folders *folders, U64Vec *out_spools, Error *error)
{
    CLEANUP(store_freep) SnapshotStore *store = TRY_ALLOC(calloc(1, sizeof(*store)));
    store->folders = *folders;
    *folders = FOLDERS_CLOSED;

    int r = load_state(store);
    if (r >= 0)
        r = scan_if_changed(store);
    if (r >= 0)
        r = list_spools(store, out_spools);
    if (r < 0)
        return ERROR(error, r, "cannot read the state in %s: %m", store->folders.path);
    *out = TAKE(store);
    return 0;
}

const Folders *store_folders(const SnapshotStore *store)
{
    return &store->folders;
}

uint64_t store_last_sequence(const SnapshotStore *store)
{
    return MAX(store->state.sequence, store->last_spool);
}

SnapshotStats store_stats(const SnapshotStore *store)
{
    SnapshotStats stats = {.count = store->stored.count, .renewals = store->renewals};
    VEC_FOREACH (stored, &store->stored) {
        if (stored == store->stored.items)
            stats.oldest = stored->name;
        stats.newest = stored->name;
        stats.bytes += stored->bytes;
        stats.seconds += stored->name.end_s - stored->name.start_s;
    }
    return stats;
}

static int save_state(const SnapshotStore *store)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    archive_state_format(&store->state, &text);
    return disk_replace(store->folders.state_fd, STATE_FILE, &text, 0600, true);
}

int store_renew_folders(SnapshotStore *store, Error *error)
{
    if (!TRY(folders_renew(&store->folders, error)))
        return 0;
    store->renewals++;
    store->scanned_ns = 0;
    int r = save_state(store);
    return r < 0 ? ERROR(error, r, "cannot write to %s: %m", store->folders.path) : 0;
}

/* The ends may differ: on a full disk, the spool there holds only the start of its window. */
static const StoredSnapshot *find_window(const SnapshotStore *store, const SnapshotName *name)
{
    VEC_FOREACH (stored, &store->stored)
        if (stored->name.sequence == name->sequence && stored->name.start_s == name->start_s &&
            text_equal(stored->name.host, name->host))
            return stored;
    return NULL;
}

static int publish(SnapshotStore *store, const SnapshotName *name, int xml_fd)
{
    FileName file = snapshot_name_format(name);
    TRY(archive_state_add_host(&store->state, name->host));
    store->state.sequence = MAX(store->state.sequence, name->sequence);
    TRY(save_state(store));
    TRY(scan_if_changed(store));
    TRY(VEC_RESERVE(&store->stored, 1));
    TRY(disk_publish(store->folders.snapshots_fd, file.text, xml_fd, store->folders.snapshot_mode));

    size_t count = store->stored.count;
    if (add_if_snapshot(store, file.text) > 0) {
        store->added_bytes += store->stored.items[count].bytes;
        if (count > 0 && store->stored.items[count - 1].name.sequence > name->sequence)
            VEC_SORT(&store->stored, compare_stored);
    }
    store->folder_changed_ns = folder_changed_ns(store);
    return 0;
}

static int export_once(SnapshotStore *store, const SpoolSummary *summary, int spool_fd,
                       int cancel_fd, FileName *out, int *out_columns_fd, Error *error)
{
    SnapshotName name = snapshot_name_of(summary);
    TRY(scan_if_changed(store));
    const StoredSnapshot *done = find_window(store, &name);
    *out = snapshot_name_format(done ? &done->name : &name);
    if (done)
        return 0;

    AUTO_CLOSE int xml_fd = TRY(exporter_run(spool_fd, true, cancel_fd, out_columns_fd, error));
    TRY(store_renew_folders(store, error)); /* the export may have taken long */
    int r = publish(store, &name, xml_fd);
    if (r < 0)
        return ERROR(error, r, "cannot write to %s: %m", store->folders.path);
    return 0;
}

int store_add(SnapshotStore *store, uint64_t sequence, int spool_fd, int cancel_fd, FileName *out,
              int *out_columns_fd, Error *error)
{
    SpoolSummary summary = {0};
    int r = spool_summarize(spool_fd, &summary, error);
    if (r == -EPROTONOSUPPORT)
        r = -EBADMSG;
    if (r >= 0 && summary.sequence > SEQUENCE_MAX)
        r = ERROR(error, -EBADMSG, "its number is out of range");
    if (r >= 0)
        r = export_once(store, &summary, spool_fd, cancel_fd, out, out_columns_fd, error);

    const Folders *folders = &store->folders;
    FileName spool = spool_name_format(sequence);
    if (r == -EBADMSG)
        folders_set_aside(folders, folders->spool_fd, spool.text, error_text(error, r));
    else if (r >= 0 && summary.damaged)
        folders_set_aside(folders, folders->spool_fd, spool.text,
                          "its snapshot holds what came before the damage");
    else if (r >= 0 || r == -ENODATA)
        unlinkat(folders->spool_fd, spool.text, 0);
    return r;
}

void store_rescan_soon(SnapshotStore *store)
{
    store->scanned_ns = 0;
}

/* What the cache holds can be learned again, so it goes before any snapshot does. */
static void empty_cache_if_short(const Folders *folders, const Retention *retention)
{
    DiskSpace disk = retention_measure_disk(folders->state_fd);
    uint64_t wanted_bytes = disk_bytes_to_keep_free(retention->keep_free_bytes, disk.total_bytes);
    char path[PATH_MAX];
    if (disk.total_bytes > 0 && disk.free_bytes < MAX(wanted_bytes, CACHE_KEEP_FREE_BYTES) &&
        snprintf(path, sizeof(path), "%s/" CACHE_FOLDER_NAME, folders->path) < PATH_MAX)
        (void)cache_folder_prune(path, 0);
}

void store_prune(SnapshotStore *store, const Retention *retention)
{
    empty_cache_if_short(&store->folders, retention);
    int r = scan_if_changed(store);
    if (r < 0) {
        log_warning(r, "cannot read %s/snapshots: %m", store->folders.path);
        return;
    }
    StoredSnapshot *stored = store->stored.items;
    DiskSpace disk = retention_measure_disk(store->folders.snapshots_fd);
    disk.added_bytes = disk.total_bytes > 0 ? TAKE(store->added_bytes) : 0;
    size_t expired = retention_count_expired(retention, stored, store->stored.count, disk);
    if (expired == 0)
        return;

    for (size_t i = 0; i < expired; i++) {
        FileName file = snapshot_name_format(&stored[i].name);
        r = SYS(unlinkat(store->folders.snapshots_fd, file.text, 0));
        if (r < 0 && r != -ENOENT)
            log_warning(r, "cannot remove %s/snapshots/%s: %m", store->folders.path, file.text);
    }
    store->stored.count -= expired;
    memmove(stored, stored + expired, store->stored.count * sizeof(*stored));
    store->folder_changed_ns = folder_changed_ns(store);
}

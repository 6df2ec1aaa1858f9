#include "daemon/archive/erase.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "daemon/archive/exporter.h"

void erasure_deinit(Erasure *erasure)
{
    spools_deinit(&erasure->spools);
    VEC_DEINIT(&erasure->sequences);
}

/* The span ends on a whole second, so the name's start is exact enough. */
static bool touches(const SnapshotName *name, uint64_t end_ns, Span span)
{
    return end_ns >= span.start_ns && name->start_s * NS_PER_S < span.end_ns;
}

/*
 * A name's end is rounded down, so the file is read where the span starts within that second. One
 * that cannot be read is taken to fill the second.
 */
static bool snapshot_touches(const Folders *folders, const SnapshotName *name, Span span)
{
    uint64_t end_ns = name->end_s * NS_PER_S;
    if (end_ns < span.start_ns && span.start_ns < end_ns + NS_PER_S) {
        AUTO_CLOSE int fd = openat(folders->snapshots_fd, snapshot_name_format(name).text,
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || exporter_read_end(fd, &end_ns, NULL) < 0)
            end_ns = span.start_ns;
    }
    return touches(name, end_ns, span);
}

static int remove_if_present(int dir_fd, const char *file)
{
    return unlinkat(dir_fd, file, 0) < 0 && errno != ENOENT ? negative_errno() : 0;
}

static int remove_file(Erasure *erasure, int dir_fd, const char *file, const SnapshotName *name)
{
    TRY(remove_if_present(dir_fd, file));
    Span *erased = &erasure->erased;
    erased->start_ns = MIN(erased->start_ns ?: UINT64_MAX, name->start_s * NS_PER_S);
    erased->end_ns = MAX(erased->end_ns, name->end_s * NS_PER_S);
    return 0;
}

/* Returns 1 if it was erased. One that cannot be read may hold any time before its last write. */
static int erase_spool(Erasure *erasure, const Spools *spools, uint64_t sequence)
{
    AUTO_CLOSE int fd = spools_open(spools, sequence);
    if (fd == -ENOENT)
        return 0;
    struct stat status;
    TRY(SYS(fstat(TRY(fd), &status)));
    FileName file = spool_name_format(sequence);
    SpoolSummary summary = {0};
    if (spool_summarize(fd, &summary, NULL) < 0) {
        if (timespec_to_ns(status.st_mtim) < erasure->span.start_ns)
            return 0;
        TRY(remove_if_present(spools->folder_fd, file.text));
        return 1;
    }
    if (summary.damaged)
        summary.end_ns = MAX(summary.end_ns, timespec_to_ns(status.st_mtim));
    SnapshotName name = snapshot_name_of(&summary);
    if (!touches(&name, MAX(summary.start_ns, summary.end_ns), erasure->span))
        return 0;
    TRY(remove_file(erasure, spools->folder_fd, file.text, &name));
    return 1;
}

static int erase_spools(Erasure *erasure, const Spools *spools)
{
    AUTO_VEC U64Vec sequences = {0};
    TRY(spools_list(spools, &sequences));
    TRY(VEC_RESERVE(&erasure->sequences, sequences.count));
    VEC_FOREACH (sequence, &sequences)
        if (*sequence <= erasure->last_sequence && TRY(erase_spool(erasure, spools, *sequence)))
            erasure->sequences.items[erasure->sequences.count++] = *sequence;
    return SYS(fsync(spools->folder_fd));
}

static int erase_damaged_spools(Erasure *erasure, const Folders *folders)
{
    AUTO_CLOSE int fd =
        SYS(openat(folders->state_fd, "damaged", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return fd == -ENOENT ? 0 : erase_spools(erasure, &(Spools){.folder_fd = TRY(fd)});
}

static int erase_snapshots(Erasure *erasure, const Folders *folders)
{
    AUTO_VEC StoredSnapshots all = {0};
    TRY(store_list(folders, &all));
    VEC_FOREACH (stored, &all) {
        const SnapshotName *name = &stored->name;
        if (!snapshot_touches(folders, name, erasure->span))
            continue;
        TRY(remove_file(erasure, folders->snapshots_fd, snapshot_name_format(name).text, name));
        erasure->snapshots++;
    }
    return SYS(fsync(folders->snapshots_fd));
}

int erasure_run(Erasure *erasure, SnapshotStore *store, Error *error)
{
    const Folders *folders = store_folders(store);
    store_rescan_soon(store);
    int r = store_renew_folders(store, NULL);
    if (r >= 0)
        r = erase_spools(erasure, &erasure->spools);
    if (r >= 0)
        r = erase_damaged_spools(erasure, folders);
    if (r >= 0)
        r = erase_snapshots(erasure, folders);
    spools_deinit(&erasure->spools);
    return r < 0 ? ERROR(error, r, "cannot erase from %s: %m", folders->path) : 0;
}

#include "query/selection/file-list.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/spool/snapshot-name.h"

DEFINE_CLEANUP(FTS, fts_close)

typedef struct FileSearch {
    const Selection *selection;
    ReadObserver *observer;
    FileList *list;
} FileSearch;

void file_list_deinit(FileList *list)
{
    VEC_FOREACH (file, &list->files)
        free(file->path);
    VEC_DEINIT(&list->files);
    VEC_DEINIT(&list->outside);
    buffer_deinit(&list->searched);
    text_list_deinit(&list->unreadable);
}

static void read_name(const char *path, SnapshotFile *file)
{
    SnapshotName name;
    if (snapshot_name_scan(basename(path), &name) < 0 || name.end_s >= UINT64_MAX / NS_PER_S)
        return;
    file->span = (Span){name.start_s * NS_PER_S, name.end_s * NS_PER_S};
    file->sequence = name.sequence;
}

/* A name's times are rounded down, so a file whose name ends at `since` may reach past it. */
static bool lies_outside(const Selection *selection, Span named)
{
    return named.end_ns > 0 && (named.end_ns < selection->since_ns ||
                                (selection->until_ns > 0 && named.start_ns >= selection->until_ns));
}

static int add_file(const FileSearch *search, const char *path, const struct stat *status,
                    bool in_folder)
{
    SnapshotFile file = {
        .size_bytes = (uint64_t)status->st_size,
        .device = status->st_dev,
        .inode = status->st_ino,
        .in_folder = in_folder,
    };
    read_name(path, &file);
    if (lies_outside(search->selection, file.span))
        return span_list_add(&search->list->outside, file.span);
    TRY(VEC_RESERVE(&search->list->files, 1));
    file.path = strdup(path);
    return file.path ? VEC_PUSH(&search->list->files, file) : -ENOMEM;
}

static bool has_snapshot_suffix(const char *name)
{
    const char *suffix = NULL;
    for (const char *at = name; (at = strcasestr(at, ".xml")); at++)
        suffix = at;
    return suffix && (strcasecmp(suffix, ".xml") == 0 || strcasecmp(suffix, ".xml.gz") == 0);
}

static int refuse_path(const char *path, int code, Error *error)
{
    return ERROR(error, code, "cannot read %s: %m%s", path,
                 code == -EACCES ? "; snapshots are for root and the group perfsnap" : "");
}

static int add_entry(const FileSearch *search, const FTSENT *entry, Error *error)
{
    bool failed = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                  (entry->fts_info == FTS_NS && entry->fts_errno != ENOENT);
    if (failed && entry->fts_level == FTS_ROOTLEVEL)
        return refuse_path(entry->fts_path, -entry->fts_errno, error);
    if (failed) {
        search->observer->skipped(search->observer, entry->fts_path, -entry->fts_errno, NULL);
        return text_list_add(&search->list->unreadable, entry->fts_path);
    }
    if (entry->fts_info == FTS_F && has_snapshot_suffix(entry->fts_name))
        return add_file(search, entry->fts_path, entry->fts_statp, true);
    return 0;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Hidden files are left out: they are what rsync and the daemon have not finished. */
static int search_folder(const FileSearch *search, const char *path, Error *error)
{
    char *roots[] = {(char *)path, NULL};
    CLEANUP(fts_closep) FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    if (!walk)
        return refuse_path(path, negative_errno(), error);
    for (FTSENT *entry; errno = 0, (entry = fts_read(walk));) {
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else
            TRY(add_entry(search, entry, error));
    }
    return errno != 0 ? refuse_path(path, negative_errno(), error) : 0;
}

static int add_path(const FileSearch *search, const char *path, Error *error)
{
    struct stat status;
    if ((text_equal(path, "-") ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0)
        return refuse_path(path, negative_errno(), error);
    if (S_ISDIR(status.st_mode))
        return search_folder(search, path, error);
    return add_file(search, path, &status, false);
}

static int add_daemon_folder(const FileSearch *search, Error *error)
{
    const char *folder = buffer_text(&search->selection->daemon_folder);
    buffer_append_text(&search->list->searched, folder);
    int r = add_path(search, folder, error);
    if (r == -ENOENT)
        return ERROR(error, r, "there is no %s; start perfsnapd, or name the files to read",
                     folder);
    return r;
}

static int compare_files(const void *left, const void *right)
{
    const SnapshotFile *a = left;
    const SnapshotFile *b = right;
    return COMPARE(a->span.start_ns, b->span.start_ns) ?: COMPARE(a->sequence, b->sequence)
                                                       ?: strverscmp(a->path, b->path);
}

/* Returns 1 for a file that is already among the first `count`, or else indexes it as the next. */
static int note_file(Index *index, const SnapshotFile *files, size_t count,
                     const SnapshotFile *file)
{
    uint64_t hash = hash_pair(file->device, file->inode);
    INDEX_FOREACH (i, index, hash)
        if (files[i].device == file->device && files[i].inode == file->inode)
            return 1;
    return index_add(index, hash, count);
}

static int drop_repeats(FileList *list)
{
    CLEANUP(index_deinit) Index index = {0};
    size_t kept = 0;
    VEC_FOREACH (slot, &list->files) {
        bool repeated = TRY(note_file(&index, list->files.items, kept, slot));
        SnapshotFile file = TAKE(*slot);
        if (repeated)
            free(file.path);
        else
            list->files.items[kept++] = file;
    }
    list->files.count = kept;
    return 0;
}

int file_list_find(const Selection *selection, ReadObserver *observer, FileList *list, Error *error)
{
    FileSearch search = {selection, observer, list};
    const TextList *paths = &selection->paths;
    if (paths->count == 0)
        TRY(add_daemon_folder(&search, error));
    else
        buffer_printf(&list->searched, "%s%s", paths->items[0],
                      paths->count > 1 ? " and the other paths" : "");
    VEC_FOREACH (path, paths)
        TRY(add_path(&search, *path, error));
    VEC_SORT(&list->files, compare_files);
    TRY(drop_repeats(list));
    return buffer_status(&list->searched);
}

int snapshot_file_open(const SnapshotFile *file, Error *error)
{
    int fd = text_equal(file->path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                         : open(file->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? ERROR(error, negative_errno(), "cannot open it: %m") : fd;
}

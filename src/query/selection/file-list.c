#include "query/selection/file-list.h"

#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/spool/snapshot-name.h"
#include "export/xml/reader.h"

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
    text_list_deinit(&list->other_hosts);
    VEC_DEINIT(&list->of_other_hosts);
    buffer_deinit(&list->searched);
    text_list_deinit(&list->unreadable);
}

/* In a name such as `web1-4711-copy.xml`, it is not certain where the host ends. */
static bool ends_with_sequence(const char *name)
{
    const char *sequence = strrchr(name, '-') + 1;
    const char *rest = sequence + strspn(sequence, "0123456789");
    return rest > sequence && (text_equal(rest, ".xml") || text_equal(rest, ".xml.gz"));
}

static void read_name(const char *path, SnapshotFile *file)
{
    SnapshotName name;
    if (snapshot_name_scan(basename(path), &name) < 0 || name.end_s >= UINT64_MAX / NS_PER_S)
        return;
    file->span = (Span){name.start_s * NS_PER_S, name.end_s * NS_PER_S};
    file->sequence = name.sequence;
    if (ends_with_sequence(basename(path)))
        memcpy(file->host, name.host, sizeof(file->host));
}

/* A name's times are rounded down, so a file whose name ends at `since` may reach past it. */
static bool lies_outside(const Selection *selection, Span named)
{
    return named.end_ns > 0 && (named.end_ns < selection->since_ns ||
                                (selection->until_ns > 0 && named.start_ns >= selection->until_ns));
}

/* Returns 1 for a file that its name rules out, 0 for any other, or -ENOMEM. */
static int rule_out(const FileSearch *search, const SnapshotFile *file)
{
    FileList *list = search->list;
    if (lies_outside(search->selection, file->span))
        return span_list_add(&list->outside, file->span) ?: 1;
    if (may_match_host(search->selection, file->host))
        return 0;
    TRY(text_list_intern(&list->other_hosts, file->host));
    return span_list_add(&list->of_other_hosts, file->span) ?: 1;
}

static int add_file(const FileSearch *search, const char *path, const struct stat *status,
                    SnapshotFile *file)
{
    file->device = status->st_dev;
    file->inode = status->st_ino;
    TRY(VEC_RESERVE(&search->list->files, 1));
    file->path = TRY_ALLOC(strdup(path));
    return VEC_PUSH(&search->list->files, *file);
}

static bool has_snapshot_suffix(const char *name)
{
    const char *suffix = NULL;
    for (const char *at = name; (at = strcasestr(at, ".xml")); at++)
        suffix = at;
    return suffix && (strcasecmp(suffix, ".xml") == 0 || strcasecmp(suffix, ".xml.gz") == 0);
}

/* What keeps the user out is the last part of the path that can still be seen. */
static int refuse_path(const char *path, int code, Error *error)
{
    AUTO_FREE char *closed = TRY_ALLOC(strdup(path));
    struct stat status = {0};
    while (code == -EACCES && stat(closed, &status) < 0 && strrchr(closed, '/'))
        *strrchr(closed, '/') = '\0';
    const struct group *group = status.st_mode ? getgrgid(status.st_gid) : NULL;
    if (!group)
        return ERROR(error, code, "cannot read %s: %m", path);
    return ERROR(error, code, "cannot read %s: %m; %s is for its owner%s%s", path, closed,
                 status.st_mode & (S_IRGRP | S_IXGRP) ? " and the group " : " alone",
                 status.st_mode & (S_IRGRP | S_IXGRP) ? group->gr_name : "");
}

/*
 * Returns 1 if the entry is dealt with as a snapshot. The daemon's folder holds thousands, of which
 * the history spares nearly all, so there the name is enough.
 */
static int add_snapshot(const FileSearch *search, const FTSENT *entry)
{
    SnapshotFile file = {.in_folder = true};
    read_name(entry->fts_name, &file);
    int r = rule_out(search, &file);
    if (r != 0)
        return r;
    struct stat status = {0};
    bool is_certain = *file.host && selection_is_of_daemon(search->selection);
    if (!is_certain && (stat(entry->fts_path, &status) < 0 || !S_ISREG(status.st_mode)))
        return 0;
    return add_file(search, entry->fts_path, &status, &file) ?: 1;
}

static int add_entry(const FileSearch *search, FTS *walk, FTSENT *entry, Error *error)
{
    bool failed = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                  (entry->fts_info == FTS_NS && entry->fts_errno != ENOENT);
    if (failed && entry->fts_level == FTS_ROOTLEVEL)
        return refuse_path(entry->fts_path, -entry->fts_errno, error);
    if (failed) {
        search->observer->skipped(search->observer, entry->fts_path, -entry->fts_errno, NULL);
        return text_list_add(&search->list->unreadable, entry->fts_path);
    }
    bool is_unknown = entry->fts_info == FTS_NSOK || entry->fts_info == FTS_SL;
    if ((is_unknown || entry->fts_info == FTS_F) && has_snapshot_suffix(entry->fts_name) &&
        TRY(add_snapshot(search, entry)))
        return 0;
    if (is_unknown)
        fts_set(walk, entry, entry->fts_info == FTS_SL ? FTS_FOLLOW : FTS_AGAIN);
    return 0;
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Hidden files are left out: they are what rsync and the daemon have not finished. Links are
 * followed by hand, since FTS_LOGICAL would stat every file. */
static int search_folder(const FileSearch *search, const char *path, Error *error)
{
    char *roots[] = {(char *)path, NULL};
    CLEANUP(fts_closep)
    FTS *walk =
        fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOSTAT | FTS_NOCHDIR, compare_entries);
    if (!walk)
        return refuse_path(path, negative_errno(), error);
    for (FTSENT *entry; errno = 0, (entry = fts_read(walk));) {
        if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else
            TRY(add_entry(search, walk, entry, error));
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
    SnapshotFile file = {.is_stream = text_equal(path, "-") || !S_ISREG(status.st_mode)};
    read_name(path, &file);
    return TRY(rule_out(search, &file)) ? 0 : add_file(search, path, &status, &file);
}

static int add_daemon_folder(const FileSearch *search, Error *error)
{
    const char *folder = buffer_text(&search->selection->daemon_folder);
    buffer_append_text(&search->list->searched, folder);
    int r = add_path(search, folder, error);
    if (r == -ENOENT && access(buffer_text(&search->selection->history_folder), F_OK) == 0)
        return 0;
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
    if (file->inode == 0)
        return 0;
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
    if (selection_is_of_daemon(selection))
        TRY(add_daemon_folder(&search, error));
    else if (paths->count == 0)
        buffer_append_text(&list->searched, buffer_text(&selection->history_folder));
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

int snapshot_file_read_header(const SnapshotFile *file, Profile *header)
{
    if (file->is_stream)
        return -ESPIPE;
    AUTO_CLOSE int fd = TRY(snapshot_file_open(file, NULL));
    return xml_read_header(fd, header, NULL);
}

static void ignore_progress(UNUSED ReadObserver *observer, UNUSED size_t done, UNUSED size_t total)
{
}

static void ignore_skipped(UNUSED ReadObserver *observer, UNUSED const char *path, UNUSED int code,
                           UNUSED const Error *error)
{
}

ReadObserver read_observer_quiet(void)
{
    return (ReadObserver){ignore_progress, ignore_skipped};
}

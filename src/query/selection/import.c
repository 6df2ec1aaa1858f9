#include "query/selection/import.h"

#include <limits.h>

#include "common/base/clock.h"
#include "common/worker/history-protocol.h"
#include "export/xml/reader.h"
#include "history/encoding/blob.h"
#include "query/selection/prefetch.h"
#include "query/selection/split.h"

/* Maintenance looks at every file of the history, so it waits for this much. */
enum { UNMAINTAINED_WINDOWS_MAX = 256, UNMAINTAINED_SHARE_OF_SIZE = 16 };

typedef struct Importer {
    HistoryWriter *writer;
    const HistoryLimits *limits;
    ReadObserver *observer;
    ImportCounts *counts;
    Error *error;
    VEC(const SnapshotFile *) files; /* those that must be parsed */
    uint64_t unmaintained_windows, unmaintained_bytes;

    /* Of the file that is being added: */
    bool is_recorded, has_added;
    Error cause;
} Importer;

static void importer_deinit(Importer *importer)
{
    VEC_DEINIT(&importer->files);
}

static int maintain(Importer *importer)
{
    importer->unmaintained_windows = importer->unmaintained_bytes = 0;
    int more = 1;
    while (more > 0)
        more = history_maintain(importer->writer, importer->limits, importer->error);
    return more;
}

static bool is_maintenance_due(const Importer *importer)
{
    return importer->unmaintained_windows >= UNMAINTAINED_WINDOWS_MAX ||
           importer->unmaintained_bytes > importer->limits->max_bytes / UNMAINTAINED_SHARE_OF_SIZE;
}

static int add_window(void *context, const Profile *window)
{
    Importer *importer = context;
    CLEANUP(buffer_deinit) Buffer columns = {0};
    TRY(blob_encode(window, &columns));
    bool added = TRY(importer->is_recorded
                         ? history_add_recorded(importer->writer, &columns, &importer->cause)
                         : history_add(importer->writer, &columns, &importer->cause));
    if (!added)
        return 0;
    importer->has_added = true;
    importer->unmaintained_windows++;
    importer->unmaintained_bytes += columns.size;
    return 0;
}

static int load_file(const void *context, size_t position, Profile *profile, Error *error)
{
    const Importer *importer = context;
    AUTO_CLOSE int fd = TRY(snapshot_file_open(importer->files.items[position], error));
    return xml_read(fd, profile, error);
}

static int skip_file(Importer *importer, const SnapshotFile *file, int code, const Error *cause)
{
    importer->observer->skipped(importer->observer, file->path, code, cause);
    importer->counts->damaged++;
    return 0;
}

static bool is_as_recorded(const SnapshotFile *file, const Profile *profile)
{
    return *file->host && profile->sources.count == 1 &&
           profile->start_ns / NS_PER_S == file->span.start_ns / NS_PER_S &&
           profile->end_ns / NS_PER_S == file->span.end_ns / NS_PER_S;
}

static int add_file(Importer *importer, const SnapshotFile *file, Loaded *loaded)
{
    Error *error = importer->error;
    if (loaded->status == -ENOMEM)
        return ERROR(error, -ENOMEM, "cannot read %s: %m", file->path);
    if (loaded->status == -ENOENT && file->in_folder)
        return 0;
    if (loaded->status < 0)
        return skip_file(importer, file, loaded->status, &loaded->error);

    importer->is_recorded = is_as_recorded(file, &loaded->profile);
    importer->has_added = false;
    importer->cause = (Error){0};
    int r = split_sources(&loaded->profile, add_window, importer);
    if (history_is_refusal(r))
        return skip_file(importer, file, r, &importer->cause);
    if (r < 0)
        return ERROR(error, r, "cannot import %s: %s", file->path, error_text(&importer->cause, r));
    if (importer->has_added)
        importer->counts->added++;
    else
        importer->counts->known++;
    return is_maintenance_due(importer) ? maintain(importer) : 0;
}

static int add_files(Importer *importer)
{
    size_t count = importer->files.count;
    CLEANUP(prefetch_freep) Prefetch *prefetch = NULL;
    TRY(prefetch_new(count, load_file, importer, &prefetch));
    for (size_t i = 0; i < count; i++) {
        importer->observer->progress(importer->observer, i, count);
        TRY(add_file(importer, importer->files.items[i], prefetch_next(prefetch)));
    }
    return 0;
}

/*
 * Whether a file need not be parsed. Its name finds the window, and its header shows that this is
 * not another machine's of the same name. A fault shows again when the file is added.
 */
static bool is_known(HistoryWriter *writer, const SnapshotFile *file, bool *has_aged_out)
{
    int held = *file->host ? history_holds(writer, file->host, file->span, NULL) : 0;
    *has_aged_out = held == INT_MAX;
    if (*has_aged_out)
        return true;
    CLEANUP(profile_deinit) Profile header = {0};
    return held > 0 && snapshot_file_read_header(file, &header) >= 0 &&
           history_holds_header(writer, &header, NULL) > 0;
}

int import_files(const FileList *list, HistoryWriter *writer, const HistoryLimits *limits,
                 ReadObserver *observer, ImportCounts *counts, Error *error)
{
    CLEANUP(importer_deinit)
    Importer importer = {
        .writer = writer, .limits = limits, .observer = observer, .counts = counts, .error = error};
    counts->damaged += list->unreadable.count;
    TRY(maintain(&importer)); /* under larger limits, what has aged out may enter again */
    VEC_FOREACH (file, &list->files) {
        bool has_aged_out;
        if (is_known(writer, file, &has_aged_out))
            counts->known++;
        else
            TRY(VEC_PUSH(&importer.files, file));
        counts->aged_out += has_aged_out;
    }
    int r = add_files(&importer);
    observer->progress(observer, importer.files.count, importer.files.count);
    return r < 0 ? r : maintain(&importer);
}

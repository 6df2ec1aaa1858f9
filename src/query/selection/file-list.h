/* Finds the snapshot files of a selection. All zeros is an empty list. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"
#include "common/spool/snapshot-name.h"
#include "query/selection/selection.h"
#include "query/selection/span-text.h"

/* How a caller follows the reading of files. Embed it in a struct to give it state. */
typedef struct ReadObserver ReadObserver;
struct ReadObserver {
    /* Called before each file, and with `done == total` when the reading ends for any reason. */
    void (*progress)(ReadObserver *observer, size_t done, size_t total);

    /* Called for each file or folder that cannot be read. */
    void (*skipped)(ReadObserver *observer, const char *path, int code, const Error *error);
};

/* One that says nothing, for files that are read more than once. */
ReadObserver read_observer_quiet(void);

typedef struct SnapshotFile {
    char *path;
    Span span; /* as its name gives it, in whole seconds; zeros if the name is not the daemon's */
    char host[HOST_MAX_BYTES + 1]; /* likewise, or empty */
    uint64_t device, inode;        /* or zeros */
    uint64_t sequence;             /* likewise from the name, or 0 */
    bool in_folder; /* it was found by a search, so it may be pruned before it is opened */
    bool is_stream; /* a pipe or standard input, which can be read only once */
} SnapshotFile;

typedef struct FileList {
    VEC(SnapshotFile) files; /* those that may lie in the selected span, oldest first, each once */
    SpanList outside;        /* the spans of those that do not, from their names */
    TextList other_hosts;    /* those that the names rule out */
    SpanList of_other_hosts; /* the spans of their files */
    Buffer searched;         /* the paths, for a message */
    TextList unreadable;     /* folders that could not be searched */
} FileList;

void file_list_deinit(FileList *list);

/* Opens no file. A path that does not exist is a failure, and an empty folder is not. */
int file_list_find(const Selection *selection, ReadObserver *observer, FileList *list,
                   Error *error);

/* Returns a descriptor. The path `-` is standard input. The sentence does not name the file. */
int snapshot_file_open(const SnapshotFile *file, Error *error);

/* Fills an empty profile as xml_read_header() does. It leaves a stream unread, with -ESPIPE. */
int snapshot_file_read_header(const SnapshotFile *file, Profile *header);

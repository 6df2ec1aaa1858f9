/* The files of a history: HOST/YYYY-MM-DD.db for each stretch, which is one host's UTC day. */
#pragma once

#include <limits.h>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"

/* What may follow a stretch's name. */
#define SUFFIX_LOG "-wal"         /* SQLite's, while a change is under way or after a crash */
#define SUFFIX_DRAFT ".new"       /* not in its place yet */
#define SUFFIX_DAMAGED ".damaged" /* set aside; see layout_damaged_path() */
#define SUFFIX_LONG ".long"       /* empty: a window of the stretch ends after its usual end */

enum {
    HOST_NAME_MAX_BYTES = NAME_MAX,
    DAMAGED_MAX_FILES = 16, /* in a history; beyond it the oldest is deleted */
};

typedef struct StretchName {
    char host[HOST_NAME_MAX_BYTES + 1];
    uint64_t day; /* since 1970 */
} StretchName;

typedef struct Path {
    char text[PATH_MAX];
} Path;

typedef struct HistoryFile {
    StretchName name;
    char suffix[16];
    int failure; /* unless it is 0, this stands for a host's folder that cannot be listed */
} HistoryFile;

typedef VEC(HistoryFile) HistoryFileList;

/* Refuses a folder whose path leaves no room for those of its files. */
int layout_check_folder(const char *folder, Error *error);

/* A stretch's windows end within an hour of its day, unless it is marked with SUFFIX_LONG. */
static inline uint64_t stretch_usual_end_ns(const StretchName *name)
{
    return (name->day + 1) * NS_PER_DAY + NS_PER_HOUR;
}

/* Refuses a host whose name is too long for a folder. */
int stretch_name_of(const char *host, uint64_t time_ns, StretchName *out, Error *error);

/* By host, and then by day. */
int stretch_name_compare(const StretchName *a, const StretchName *b);

Path layout_host_path(const char *folder, const char *host);
Path layout_path(const char *folder, const StretchName *name, const char *suffix);

/* A stretch may be set aside many times: as .damaged for number 0, then as .damaged-1 and so on. */
Path layout_damaged_path(const char *folder, const StretchName *name, unsigned number);

Path path_with_suffix(const char *path, const char *suffix);

/* Appends `text` with %XX for all but letters, digits, `-`, `_` and a `.` that is not the first. */
void append_percent_encoded(Buffer *out, const char *text);

/* Lists the files of the hosts that are wanted, or of all for NULL, by host and then by day. */
int layout_list(const char *folder, bool (*wants_host)(void *context, const char *host),
                void *context, HistoryFileList *files, Error *error);

/* Marks a stretch as long, if it has a window with that end. */
int layout_mark_if_long(const char *folder, const StretchName *name, uint64_t end_ns, Error *error);

/*
 * The table of files that hold code: mapped files, JIT maps, scripts, the vdso and the kernel.
 *
 * A File is one version of one file. Its id is never reused, so whatever is cached under that id
 * stays valid. It lives while a mapping refers to it and for a few seconds more, in which its last
 * samples are symbolized.
 *
 * Nothing here blocks. files_want() only queues a file, a job on another thread opens it, and
 * files_set_opened() takes the result: UNOPENED, WANTED, OPENING, and then OPEN, MISSED or STALE. A
 * MISSED file can be wanted again.
 *
 * The open files of all recordings share a budget that follows from RLIMIT_NOFILE. When it runs
 * low, those that were not sampled lately become UNOPENED again. It is counted in mapped files, and
 * a process's JIT code weighs as much as several.
 */
#pragma once

#include "common/base/map.h"
#include "common/profile/language.h"
#include "daemon/processes/pinned-file.h"

enum {
    FILES_MAX = 32768,       /* beyond this, new mappings have no names */
    FILES_OPEN_MAX = 8192,   /* beyond this, a file has no names */
    FILES_OPEN_EARLY = 2048, /* beyond this, a file is opened only once it is sampled */
};

typedef enum FileKind {
    FILE_MAPPED,
    FILE_JIT,     /* all of one process's code that has no file */
    FILE_SCRIPTS, /* all that one process's runtime runs; its name is the language's module */
    FILE_VDSO,
    FILE_KERNEL,
    FILE_KERNEL_CODE, /* one BPF program or trampoline, which its record named */
} FileKind;

typedef enum FileState {
    FILE_UNOPENED,
    FILE_WANTED,
    FILE_OPENING,
    FILE_OPEN,
    FILE_MISSED, /* the open failed, but may succeed through another process */
    FILE_STALE,  /* it may have been rewritten before it could be opened */
} FileState;

/* A mapping through which a file can be opened, in /proc/PID/map_files. */
typedef struct MappingRef {
    pid_t pid, tid;
    uint64_t start, end;
    uint64_t since_ns;
} MappingRef;

/* What a File has to do with a language's runtime. */
typedef union FileRuntime {
    struct {
        uint64_t next_ask_ns; /* for its language; UINT64_MAX once it has been asked about */
        Language language;    /* whose executable or main library it is */
    } mapped;
    struct {
        uint32_t scripts; /* the id of its process's FILE_SCRIPTS, or 0 */
    } jit;
    struct {
        uint32_t file; /* the id of the runtime's own */
        Language language;
        RuntimeMapping mapping;
        bool is_confirmed; /* what was opened is the memory of its own process image */
    } scripts;
} FileRuntime;

/* Times are monotonic. */
typedef struct File {
    uint32_t id; /* from 1 up */
    FileKind kind;
    FileState state;
    unsigned references;
    unsigned requests;  /* that the symbolizer has yet to answer */
    unsigned weight;    /* its part of `open_count` */
    PinnedFile *pinned; /* once opened */
    MappingRef via;     /* of the latest attempt to open it */
    int open_error;     /* of that attempt */
    FileKey key;
    FileRuntime runtime;
    bool superseded;            /* new mappings of its key are of another version */
    bool refused;               /* it was sampled while the budget had no room */
    uint64_t sampled_ns;        /* when it was last on a stack, or 0 */
    uint64_t postponed_ns;      /* when some of its names were last left for later, or 0 */
    uint64_t seen_ns;           /* when it was first mapped */
    uint64_t tried_ns;          /* when it was last wanted */
    uint64_t checked_ns;        /* when it was last known to be unchanged */
    uint64_t outdated_ns;       /* if not 0, later mappings may hold another version */
    uint64_t unused_ns;         /* when its last reference went */
    uint64_t unusable_until_ns; /* after the symbolizer failed on it */
    char name[]; /* a path without " (deleted)", a module in brackets, or a ksymbol's name */
} File;

typedef struct UserKeys {
    uint32_t uid_plus_one; /* 0 for the processes whose user is not known */
    uint32_t count;
} UserKeys;

/* Set `max_bytes`, and leave the rest zero. */
typedef struct Files {
    Map by_id;
    Index by_key; /* of ids */
    VEC(File *) wanted;
    uint32_t last_id;
    unsigned open_count;  /* including those wanted or being opened */
    size_t bytes;         /* of the Files and of all Maps */
    size_t max_bytes;     /* above this, a process whose maps have to grow loses them */
    uint64_t now_ns;      /* the start of the round */
    bool has_new;         /* a file was opened, or first sampled; the reader clears it */
    bool has_jit_changed; /* likewise, when a look has found a change */
    bool warned_of_budget, warned_of_keys;
    VEC(UserKeys) new_keys; /* of scripts, since `keys_counted_ns` */
    uint64_t keys_counted_ns;
} Files;

/* Of all recordings together. */
typedef struct FileBudget {
    unsigned open_count, max_count;
    uint64_t refused_count; /* files that were sampled while there was no room to open them */
} FileBudget;

FileBudget files_budget(void);

void files_deinit(Files *files);

/* These give a new reference, or NULL where there is no room. */
File *files_add(Files *files, FileKind kind, const char *name, uint64_t seen_ns);
File *files_get_mapped(Files *files, const FileKey *key, const char *path, uint64_t seen_ns);

static inline File *file_ref(File *file)
{
    if (file)
        file->references++;
    return file;
}

void files_unref(Files *files, File *file); /* takes NULL */

/* Such code changes while its process runs. */
static inline bool file_is_of_one_process(const File *file)
{
    return file->kind == FILE_JIT || file->kind == FILE_SCRIPTS;
}

static inline File *files_get(const Files *files, uint32_t id)
{
    return map_get(&files->by_id, id);
}

/*
 * Mappings share a File before opening it can show whether they hold the same version. For a
 * mapping made at `since_ns` that may not, this replaces `*file` by a separate File, if there is
 * room.
 */
void files_unshare(Files *files, File **file, uint64_t since_ns);

/* Whether there is room for a file that is mapped, but has not been sampled yet. */
bool files_may_open_early(const Files *files);

/* Puts a file on the `wanted` list, unless it is open, being opened, or has just failed to open. */
void files_want(Files *files, File *file, MappingRef via);

/* Records the result of an open. It takes ownership of `pinned`, which is NULL with an `error`. */
void files_set_opened(Files *files, File *file, PinnedFile *pinned, int error);

/* Whether the symbolizer can be asked about it, now or very soon. */
bool files_is_available(const Files *files, const File *file);

/*
 * Frees the files that have long been unused, and closes idle ones if the budget runs low. It first
 * calls `forget` for each that was opened.
 */
void files_sweep(Files *files, void (*forget)(void *context, PinnedFile *pinned), void *context);

/* The length of a path that the kernel gave, without the " (deleted)" that it may have added. */
size_t path_length_undeleted(const char *path);

/*
 * The protocol between the daemon and a symbolizer. Both come from one build and no message is
 * stored, so it has no versions.
 *
 * The daemon sends one request at a time, and gets ANSWER or REFUSAL. The symbolizer can open no
 * file, so before it replies it may send NEED_FILE and NEED_MEMORY any number of times, and gets
 * GIVE_FILE or GIVE_MEMORY for each. These needs, NEED_PAGES and STORE_RECORDS have a socket of
 * their own.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/runtime/script-frame.h"
#include "common/worker/author.h"
#include "common/worker/file-problem.h"
#include "common/worker/jit-history.h"

typedef enum MessageType {
    /* from the daemon: a SymbolizerRequest, then its numbers */
    REQUEST_LOCATIONS = 1, /* offsets; answered by catalog records and ANSWER_LOCATIONs */
    REQUEST_RULES,         /* offsets; answered by an array of UnwindRow */
    REQUEST_CODE,     /* pairs of an ELF address and a size; answered by blobs, empty on failure */
    REQUEST_FORGET,   /* none; not answered */
    REQUEST_LANGUAGE, /* none; answered by the Language whose runtime the file is */
    REQUEST_PLAN,     /* none; answered by an errno, and a WalkPlan after 0, or else a sentence */
    GIVE_FILE,        /* no SymbolizerRequest, but an errno; with 0 comes the descriptor */
    GIVE_MEMORY, /* likewise an errno; after 0 come the bytes, up to the end of their mapping */

    /* from the symbolizer */
    NEED_FILE,    /* an Origin, then a path */
    NEED_MEMORY,  /* a runtime address and a size, in the process that the request is about */
    FILE_PROBLEM, /* a FileProblem; it may come before the ANSWER to a REQUEST_LOCATIONS */
    ANSWER,
    REFUSAL, /* an errno */

    /* NEED_MEMORY for many pages at once, by their addresses. The GIVE_MEMORY has a blob for each.
     */
    NEED_PAGES,

    /* A cache file's name, whether to replace it, and the bytes to append. */
    STORE_RECORDS,
    STORED, /* the daemon's reply, whether or not it could store them */
} MessageType;

enum { NEEDS_FILENO = 3 }; /* the symbolizer's socket for needs, which does not block */

enum { ANSWER_LOCATION = 16 };       /* a record that holds the ordinal of a location */
enum { REQUEST_MAX_NUMBERS = 4096 }; /* keeps an answer small; more takes several requests */
enum { CACHE_NAME_LENGTH = 16 };     /* in lower-case hexadecimal digits */
enum { NEED_PAGE_BYTES = 4096, NEED_PAGES_MAX = 256 };
enum { NEED_MEMORY_MAX_BYTES = 65536 }; /* asking for more is a malformed message */

/* Added to an offset in a REQUEST_RULES that is a return address less one. */
#define OFFSET_IN_CALL (UINT64_C(1) << 63)

/* What the path in a NEED_FILE is relative to. */
typedef enum Origin {
    ORIGIN_PINNED_FILE,  /* the mapped file itself, or kallsyms; no path */
    ORIGIN_PROCESS_ROOT, /* an absolute path, as the process would see it */
    ORIGIN_MODULE_LIST,  /* /proc/modules; no path */
    ORIGIN_MODULE_NOTES, /* the ELF notes of the kernel module named, or of the kernel for "" */
    ORIGIN_RUNTIME_FILE, /* the file of the request's RuntimeContext; no path */
    ORIGIN_CACHE,        /* the name of a cache file */
    ORIGIN_JIT_SOURCE,   /* plus a JitSource; no path */
    ORIGIN_LAST_JIT_SOURCE = ORIGIN_JIT_SOURCE + JIT_SOURCE_COUNT - 1,
    ORIGIN_DEBUG_DIRECTORY, /* plus the directory's number; a path below it */
} Origin;

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

typedef enum PinnedKind {
    PINNED_ELF,
    PINNED_JIT,
    PINNED_KERNEL,
    PINNED_SCRIPTS, /* what one process's runtime runs */
} PinnedKind;

/* The key of the symbolizer's cache: equal identities give equal symbols. */
typedef struct FileIdentity {
    uint64_t kind;
    uint64_t device;
    uint64_t inode; /* for a JIT map and for scripts, the pid */
    uint64_t size;
    uint64_t modified_ns; /* for JIT code, when its files were pinned */
    uint64_t changed_ns;  /* for a JIT map, when the process began; for the kernel, when opened */
    uint64_t fingerprint; /* 0 if none was taken; for the kernel, of its boot and modules */
} FileIdentity;

/* What comes with the addresses of JIT code. */
typedef struct JitContext {
    JitHistory *history;
    JitTime *times; /* one for each address */
} JitContext;

/* Where a process has the code of its runtime's file. */
typedef struct RuntimeMapping {
    uint64_t start, end; /* runtime addresses */
    uint64_t file_offset;
} RuntimeMapping;

/* What comes with a request about a process that has a runtime. Any other has all zeros. */
typedef struct RuntimeContext {
    FileIdentity scripts; /* of the process's PINNED_SCRIPTS */
    FileIdentity file;
    RuntimeMapping mapping;
} RuntimeContext;

/* What the daemon will allow. It does not rely on the symbolizer to keep to this. */
typedef enum CacheAccess { CACHE_NONE, CACHE_READ, CACHE_WRITE } CacheAccess;

typedef struct SymbolizerRequest {
    FileIdentity id;
    const char *module; /* the name for the catalog */
    const char *path;   /* under the process's root */
    uint32_t debug_directory_count;
    bool without_dwarf; /* for this request: reading it has failed before, or costs too much */
    Author author;
    CacheAccess cache_access;
    uint64_t *numbers;
    size_t count;
    JitContext jit;  /* sent with the numbers of a PINNED_JIT */
    ScriptKey *keys; /* sent in place of the numbers of a PINNED_SCRIPTS */
    RuntimeContext runtime;
} SymbolizerRequest;

void symbolizer_request_write(const SymbolizerRequest *request, Buffer *out);

/*
 * `out->numbers`, `out->jit` and `out->keys` must have room for REQUEST_MAX_NUMBERS. The texts
 * point into `body`.
 */
int symbolizer_request_read(const Buffer *body, SymbolizerRequest *out);

/* Texts travel with their NUL. A bad one fails the cursor and reads as "". */
void message_put_text(Buffer *out, const char *text);
const char *message_take_text(Cursor *in);

/*
 * A hash of a file's two ends, where linkers put the headers, the build ID and the names. It tells
 * a file that was rewritten under its old size and date from one that was only renamed. 0 on
 * failure.
 */
uint64_t file_fingerprint(int fd, uint64_t size);

static inline bool request_has_runtime(const SymbolizerRequest *request)
{
    return request->runtime.scripts.kind == PINNED_SCRIPTS;
}

static inline bool file_identity_equal(const FileIdentity *a, const FileIdentity *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

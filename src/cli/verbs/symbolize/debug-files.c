#include "cli/verbs/symbolize/debug-files.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/index.h"
#include "common/base/log.h"
#include "symbolizer/elf/debug-file.h"

typedef struct StoredFile {
    BuildId build_id;
    char *path;
    int worth; /* a stripped program has the same build ID as its debug file */
} StoredFile;

/* The library is loaded only when asked for, as it brings an HTTP stack with it. */
typedef struct Debuginfod {
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find;
    __typeof__(debuginfod_end) *end;
    int error;
} Debuginfod;

struct DebugStore {
    VEC(StoredFile) files;
    Index index;
    Debuginfod debuginfod;
    Finder finder;
    const char *subject;
};

DEFINE_CLEANUP(FTS, fts_close)

int debug_store_new(DebugStore **out)
{
    *out = calloc(1, sizeof(**out));
    return *out ? 0 : -ENOMEM;
}

void debug_store_free(DebugStore *store)
{
    if (store->debuginfod.client)
        store->debuginfod.end(store->debuginfod.client);
    VEC_FOREACH (file, &store->files)
        free(file->path);
    VEC_DEINIT(&store->files);
    index_deinit(&store->index);
    free(store);
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static const StoredFile *find_best(const DebugStore *store, const char *build_id)
{
    const StoredFile *best = NULL;
    INDEX_FOREACH (i, &store->index, hash_text(build_id)) {
        const StoredFile *file = &store->files.items[i];
        if (text_equal(file->build_id.text, build_id) && (!best || file->worth > best->worth))
            best = file;
    }
    return best;
}

static int add_file(DebugStore *store, const char *path)
{
    CLEANUP(elf_file_close) ElfFile elf = {0};
    int r = elf_file_open(&elf, SYS(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
    if (r < 0 && r != -ENOEXEC)
        log_warning(r, "skipping %s: %m", path);
    if (r < 0)
        return 0;
    StoredFile file = {
        .build_id = elf_file_build_id(&elf),
        .worth = 2 * debug_file_has_dwarf(&elf) + !!elf_file_find_section(&elf, ".symtab", NULL),
    };
    AUTO_FREE char *copy = file.path = strdup(path);
    TRY(copy ? INDEX_PUSH(&store->index, hash_text(file.build_id.text), &store->files, file)
             : -ENOMEM);
    copy = NULL;
    return 0;
}

int debug_store_add_folder(DebugStore *store, const char *path, Error *error)
{
    char *const roots[] = {(char *)path, NULL};
    CLEANUP(fts_closep) FTS *walk = fts_open(roots, FTS_LOGICAL, NULL);
    if (!walk || access(path, R_OK) < 0)
        return ERROR(error, negative_errno(), "cannot read the debug files in %s: %m", path);
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            TRY(add_file(store, entry->fts_path));
        else if (entry->fts_info == FTS_DNR)
            log_warning(-entry->fts_errno, "skipping %s: %m", entry->fts_path);
    return 0;
}

int debug_store_use_debuginfod(DebugStore *store, Error *error)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !urls[strspn(urls, " ")])
        return ERROR(error, -EINVAL,
                     "no debuginfod server is named; set DEBUGINFOD_URLS, or use --debuginfod=URL");

    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!library)
        return ERROR(error, -ENOENT, "cannot load " DEBUGINFOD_SONAME "; install libdebuginfod1");
    Debuginfod *debuginfod = &store->debuginfod;
    __typeof__(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    debuginfod->find = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->end = dlsym(library, "debuginfod_end");
    debuginfod->client = begin && debuginfod->find && debuginfod->end ? begin() : NULL;
    return debuginfod->client ? 0 : ERROR(error, -EIO, "cannot start the debuginfod client");
}

/* A server is not trusted to send the file that was asked for. */
static int download(Debuginfod *debuginfod, const char *build_id)
{
    if (!debuginfod->client || debuginfod->error < 0)
        return -ENOENT;
    int fd = debuginfod->find(debuginfod->client, (const unsigned char *)build_id, 0, NULL);
    if (fd < 0 && fd != -ENOENT)
        debuginfod->error = fd;
    CLEANUP(elf_file_close) ElfFile elf = {0};
    TRY(elf_file_open(&elf, fd));
    return text_equal(elf_file_build_id(&elf).text, build_id) ? SYS(dup(elf.fd)) : -ENOENT;
}

static int open_by_build_id(DebugStore *store, const char *build_id)
{
    const StoredFile *file = find_best(store, build_id);
    int fd = file && file->worth > 0 ? -ENOENT : download(&store->debuginfod, build_id);
    return fd < 0 && file ? SYS(open(file->path, O_RDONLY | O_CLOEXEC)) : fd;
}

/* The store poses as one debug directory that has nothing but a .build-id folder. */
static int open_for_finder(void *context, Origin origin, const char *path)
{
    DebugStore *store = context;
    if (origin == ORIGIN_PINNED_FILE)
        return open_by_build_id(store, store->subject);
    const char *rest = text_after(path, ".build-id/");
    if (origin != ORIGIN_DEBUG_DIRECTORY || !rest || strlen(rest) < strlen("00/"))
        return -ENOENT;
    BuildId id;
    snprintf(id.text, sizeof(id.text), "%.2s%.*s", rest, (int)strcspn(rest + 3, "."), rest + 3);
    return open_by_build_id(store, id.text);
}

const Finder *debug_store_finder(DebugStore *store, const char *build_id)
{
    store->subject = build_id;
    store->finder =
        (Finder){.open = open_for_finder, .context = store, .debug_directory_count = 1, .path = ""};
    return &store->finder;
}

int debug_store_server_error(const DebugStore *store)
{
    return store->debuginfod.error;
}

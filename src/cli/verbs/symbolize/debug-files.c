#include "cli/verbs/symbolize/debug-files.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>

#include "cli/verbs/symbolize/download.h"
#include "common/base/index.h"
#include "common/base/log.h"
#include "symbolizer/elf/debug-file.h"

typedef struct DebugCandidate {
    BuildId build_id;
    char *path;
    int score; /* a stripped program has the same build ID as its debug file */
} DebugCandidate;

struct DebugFiles {
    VEC(DebugCandidate) files;
    Index index;
    Downloader *downloader; /* or NULL */
    int server_error;
    Finder finder;
    const char *subject;
};

DEFINE_CLEANUP(FTS, fts_close)

int debug_files_new(DebugFiles **out)
{
    *out = calloc(1, sizeof(**out));
    return *out ? 0 : -ENOMEM;
}

void debug_files_free(DebugFiles *debug)
{
    if (debug->downloader)
        downloader_free(debug->downloader);
    VEC_FOREACH (file, &debug->files)
        free(file->path);
    VEC_DEINIT(&debug->files);
    index_deinit(&debug->index);
    free(debug);
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static const DebugCandidate *find_best(const DebugFiles *debug, const char *build_id)
{
    const DebugCandidate *best = NULL;
    INDEX_FOREACH (i, &debug->index, hash_text(build_id)) {
        const DebugCandidate *file = &debug->files.items[i];
        if (text_equal(file->build_id.text, build_id) && (!best || file->score > best->score))
            best = file;
    }
    return best;
}

static int add_file(DebugFiles *debug, const char *path)
{
    CLEANUP(elf_file_close) ElfFile elf = {0};
    int r = elf_file_open(&elf, SYS(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
    if (r < 0 && r != -ENOEXEC)
        log_warning(r, "skipping %s: %m", path);
    if (r < 0)
        return 0;
    DebugCandidate file = {
        .build_id = elf_file_build_id(&elf),
        .score = 2 * debug_file_has_dwarf(&elf) + !!elf_file_find_section(&elf, ".symtab", NULL),
    };
    AUTO_FREE char *copy = file.path = strdup(path);
    TRY(copy ? INDEX_PUSH(&debug->index, hash_text(file.build_id.text), &debug->files, file)
             : -ENOMEM);
    copy = NULL;
    return 0;
}

int debug_files_add_folder(DebugFiles *debug, const char *path, Error *error)
{
    char *const roots[] = {(char *)path, NULL};
    CLEANUP(fts_closep) FTS *walk = fts_open(roots, FTS_LOGICAL, NULL);
    if (!walk || access(path, R_OK) < 0)
        return ERROR(error, negative_errno(), "cannot read the debug files in %s: %m", path);
    for (FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            TRY(add_file(debug, entry->fts_path));
        else if (entry->fts_info == FTS_DNR)
            log_warning(-entry->fts_errno, "skipping %s: %m", entry->fts_path);
    return 0;
}

int debug_files_use_debuginfod(DebugFiles *debug, Error *error)
{
    return downloader_new(&debug->downloader, error);
}

/* A server is not trusted to send the file that was asked for. */
static int download(DebugFiles *debug, const char *build_id)
{
    if (!debug->downloader || debug->server_error < 0)
        return -ENOENT;
    int fd = downloader_fetch(debug->downloader, build_id);
    if (fd < 0 && fd != -ENOENT)
        debug->server_error = fd;
    CLEANUP(elf_file_close) ElfFile elf = {0};
    TRY(elf_file_open(&elf, fd));
    return text_equal(elf_file_build_id(&elf).text, build_id) ? SYS(dup(elf.fd)) : -ENOENT;
}

static int open_by_build_id(DebugFiles *debug, const char *build_id)
{
    const DebugCandidate *file = find_best(debug, build_id);
    int fd = file && file->score > 0 ? -ENOENT : download(debug, build_id);
    return fd < 0 && file ? SYS(open(file->path, O_RDONLY | O_CLOEXEC)) : fd;
}

/* Split DWARF has no build ID, so it is found by its path, or by its name among the files. */
static int open_split_dwarf(const DebugFiles *debug, Origin origin, const char *path)
{
    if (origin == ORIGIN_PROCESS_ROOT)
        return SYS(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    VEC_FOREACH (file, &debug->files)
        if (text_equal(basename(file->path), path))
            return SYS(open(file->path, O_RDONLY | O_CLOEXEC));
    return -ENOENT;
}

/* To the symbolizer, the files look like one debug directory with a .build-id folder. */
static int open_for_finder(void *context, Origin origin, const char *path)
{
    DebugFiles *debug = context;
    if (origin == ORIGIN_PINNED_FILE)
        return open_by_build_id(debug, debug->subject);
    if (text_ends_with(path, ".dwo") || text_ends_with(path, ".dwp") || text_ends_with(path, ".o"))
        return open_split_dwarf(debug, origin, path);
    const char *rest = text_after(path, ".build-id/");
    if (origin != ORIGIN_DEBUG_DIRECTORY || !rest || strlen(rest) < strlen("00/"))
        return -ENOENT;
    BuildId id;
    snprintf(id.text, sizeof(id.text), "%.2s%.*s", rest, (int)strcspn(rest + 3, "."), rest + 3);
    return open_by_build_id(debug, id.text);
}

const Finder *debug_files_finder(DebugFiles *debug, const char *build_id)
{
    const DebugCandidate *file = find_best(debug, build_id);
    debug->subject = build_id;
    debug->finder = (Finder){.open = open_for_finder,
                             .context = debug,
                             .debug_directory_count = 1,
                             .path = file ? file->path : ""};
    return &debug->finder;
}

int debug_files_server_error(const DebugFiles *debug)
{
    return debug->server_error;
}

#include "daemon/processes/files.h"

#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"

/* With GRACE_NS of processes.c, these close a file within 10 s of its last use. */
#define LINGER_NS (4 * NS_PER_S)
#define LINGER_FOR_ANSWERS_NS (5 * NS_PER_S)

#define OPEN_TIMEOUT_NS (2 * NS_PER_S) /* nothing waits any longer for a stalled open */
#define RETRY_NS (200 * NS_PER_MS)     /* through another process */
#define RETRY_SAME_NS (30 * NS_PER_S)  /* through the same one */

#define IDLE_NS (3 * NS_PER_S) /* by then, the names of a file's samples have been asked for */

enum {
    DESCRIPTORS_RESERVED = 64, /* and four a CPU, for the daemon itself and its own recording */
    BUDGET_MIN_FILES = 4,
};

/* All recordings share the process's descriptors. */
static struct {
    _Atomic unsigned open_count, max_count;
    _Atomic uint64_t refused_count;
} budget;

/* Files get three eighths of what is not reserved. The rest is for clients and their recordings. */
static void measure_budget(void)
{
    static _Atomic uint64_t reserved;
    if (reserved == 0)
        reserved = DESCRIPTORS_RESERVED + 4 * (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t spare = limit.rlim_cur > reserved ? MIN(limit.rlim_cur - reserved, INT32_MAX) : 0;
    budget.max_count = MAX((unsigned)(spare / 8 * 3 / PINNED_FILE_DESCRIPTORS), BUDGET_MIN_FILES);
}

FileBudget files_budget(void)
{
    if (budget.max_count == 0)
        measure_budget();
    return (FileBudget){budget.open_count, budget.max_count, budget.refused_count};
}

/* The last quarter is kept free for files that are being sampled. */
static bool budget_is_tight(void)
{
    FileBudget now = files_budget();
    return now.open_count >= now.max_count - now.max_count / 4;
}

/* JIT code takes the room of as many mapped files as would hold its descriptors. */
static unsigned weight_of(const File *file)
{
    if (file->kind != FILE_JIT)
        return 1;
    unsigned descriptors =
        file->pinned ? pinned_file_count_descriptors(file->pinned) : PINNED_JIT_DESCRIPTORS;
    return (descriptors + PINNED_FILE_DESCRIPTORS - 1) / PINNED_FILE_DESCRIPTORS;
}

static void set_weight(Files *files, File *file, unsigned weight)
{
    files->open_count += weight - file->weight;
    budget.open_count += weight - file->weight;
    file->weight = weight;
}

static void count_refused(Files *files, File *file)
{
    budget.refused_count += !file->refused;
    file->refused = true;
    if (!files->warned_of_budget)
        log_warning(
            0,
            "some samples go without names, first those in %s: only %u files can be held open "
            "under the limit on descriptors; raise it with LimitNOFILE= or \"ulimit -n\"",
            file->name, MIN(files_budget().max_count, (unsigned)FILES_OPEN_MAX));
    files->warned_of_budget = true;
}

static uint64_t hash_key(const FileKey *key)
{
    return hash_pair((uint64_t)key->major << 32 | key->minor, key->inode);
}

static void supersede(Files *files, File *file)
{
    if (file->kind == FILE_MAPPED && !file->superseded)
        index_remove(&files->by_key, hash_key(&file->key), file->id);
    file->superseded = true;
}

static size_t file_bytes(size_t name_length)
{
    return sizeof(File) + name_length + 1;
}

static void drop(Files *files, File *file)
{
    supersede(files, file);
    map_remove(&files->by_id, file->id);
    set_weight(files, file, 0);
    files->bytes -= file_bytes(strlen(file->name));
    pinned_file_unref(file->pinned);
    free(file);
}

void files_deinit(Files *files)
{
    MAP_FOREACH (File, file, &files->by_id)
        drop(files, file);
    map_deinit(&files->by_id);
    index_deinit(&files->by_key);
    VEC_DEINIT(&files->wanted);
    VEC_DEINIT(&files->new_keys);
}

static File *add(Files *files, FileKind kind, const char *name, size_t length, uint64_t seen_ns)
{
    if (files->by_id.entries.count >= FILES_MAX)
        return NULL;
    AUTO_FREE File *file = calloc(1, file_bytes(length));
    if (!file || map_put(&files->by_id, files->last_id + 1, file) < 0)
        return NULL;
    file->id = ++files->last_id;
    file->kind = kind;
    file->references = 1;
    file->seen_ns = seen_ns;
    memcpy(file->name, name, length);
    files->bytes += file_bytes(length);
    return TAKE(file);
}

File *files_add(Files *files, FileKind kind, const char *name, uint64_t seen_ns)
{
    return add(files, kind, name, strlen(name), seen_ns);
}

/* /proc gives no generation. The path is compared too, so that each hard link keeps its name. */
static bool is_same_file(const File *file, const FileKey *key, const char *path, size_t length)
{
    return file->key.major == key->major && file->key.minor == key->minor &&
           file->key.inode == key->inode &&
           (file->key.generation == key->generation || !file->key.generation || !key->generation) &&
           strncmp(file->name, path, length) == 0 && file->name[length] == '\0';
}

/* A file that is written in place keeps its key. It is checked at most once a round. */
static bool was_rewritten(const Files *files, File *file, uint64_t seen_ns)
{
    if (file->state != FILE_OPEN || seen_ns <= file->checked_ns)
        return false;
    file->checked_ns = files->now_ns;
    return pinned_file_has_changed(file->pinned);
}

File *files_get_mapped(Files *files, const FileKey *key, const char *path, uint64_t seen_ns)
{
    size_t length = path_length_undeleted(path);
    uint64_t hash = hash_key(key);
    INDEX_FOREACH (id, &files->by_key, hash) {
        File *known = files_get(files, id);
        if (!is_same_file(known, key, path, length))
            continue;
        if (!was_rewritten(files, known, seen_ns))
            return file_ref(known);
        supersede(files, known);
        break;
    }

    File *file = add(files, FILE_MAPPED, path, length, seen_ns);
    if (file) {
        file->key = *key;
        file->superseded = index_add(&files->by_key, hash, file->id) < 0;
    }
    return file;
}

void files_unref(Files *files, File *file)
{
    if (file && --file->references == 0)
        file->unused_ns = files->now_ns;
}

void files_unshare(Files *files, File **file, uint64_t since_ns)
{
    File *own = files_add(files, FILE_MAPPED, (*file)->name, since_ns);
    if (!own)
        return;
    own->key = (*file)->key;
    own->superseded = true;
    files_unref(files, *file);
    *file = own;
}

/* No recording takes the whole budget. The kernel and the vdso are too few to matter. */
static bool has_room_for(const Files *files, const File *file)
{
    FileBudget now = files_budget();
    unsigned weight = weight_of(file);
    return file->kind == FILE_KERNEL || file->kind == FILE_VDSO ||
           (now.open_count + weight <= now.max_count &&
            files->open_count + weight <=
                MIN(now.max_count - now.max_count / 8, (unsigned)FILES_OPEN_MAX));
}

bool files_may_open_early(const Files *files)
{
    return files->open_count < MIN(files_budget().max_count / 2, (unsigned)FILES_OPEN_EARLY) &&
           !budget_is_tight();
}

void files_want(Files *files, File *file, MappingRef via)
{
    /* Of the mappings seen in one round, the last is the most likely to still exist. */
    if (file->state == FILE_WANTED)
        file->via = via;

    uint64_t pause_ns = via.pid == file->via.pid ? RETRY_SAME_NS : RETRY_NS;
    bool due = file->state == FILE_UNOPENED ||
               (file->state == FILE_MISSED && files->now_ns - file->tried_ns >= pause_ns);
    if (!due)
        return;
    if (!has_room_for(files, file)) {
        count_refused(files, file);
        return;
    }
    if (VEC_PUSH(&files->wanted, file) < 0)
        return;
    file_ref(file);
    file->state = FILE_WANTED;
    file->via = via;
    file->tried_ns = files->now_ns;
    set_weight(files, file, weight_of(file));
}

void files_set_opened(Files *files, File *file, PinnedFile *pinned, int error)
{
    file->pinned = pinned;
    file->state = pinned ? FILE_OPEN : FILE_MISSED;
    file->open_error = error;
    files->has_new |= pinned && file->kind == FILE_MAPPED;
    if (file->kind == FILE_SCRIPTS)
        file->runtime.scripts.is_confirmed = false;
    set_weight(files, file, pinned ? weight_of(file) : 0);
    if (error == -ESTALE && file->kind == FILE_MAPPED) {
        file->state = FILE_STALE;
        /* If the open went through a later mapping, the first one still gets its own attempt. */
        file->outdated_ns = file->seen_ns - (file->via.since_ns > file->seen_ns);
    } else if (pinned && file->kind == FILE_MAPPED && pinned_file_has_changed(pinned)) {
        file->outdated_ns = file->tried_ns;
    }
    if (file->outdated_ns != 0)
        supersede(files, file);
    files_unref(files, file);
}

bool files_is_available(const Files *files, const File *file)
{
    return file->state == FILE_OPEN || file->state == FILE_WANTED ||
           (file->state == FILE_OPENING && files->now_ns - file->tried_ns < OPEN_TIMEOUT_NS);
}

static bool is_idle(const Files *files, const File *file)
{
    return file->state == FILE_OPEN &&
           (file->kind == FILE_MAPPED || file->kind == FILE_JIT || file->kind == FILE_SCRIPTS) &&
           file->requests == 0 &&
           (file->sampled_ns == 0 ||
            files->now_ns - MAX(file->sampled_ns, file->postponed_ns) >= IDLE_NS);
}

/* Each fork of a runtime has scripts, and most forks end or exec without a sample. */
static uint64_t linger_ns(const File *file)
{
    if (file->kind == FILE_SCRIPTS && file->sampled_ns == 0)
        return 0;
    return file->requests > 0 ? LINGER_FOR_ANSWERS_NS : LINGER_NS;
}

void files_sweep(Files *files, void (*forget)(void *context, PinnedFile *pinned), void *context)
{
    measure_budget();
    MAP_FOREACH (File, file, &files->by_id) {
        if (budget_is_tight() && is_idle(files, file)) {
            forget(context, file->pinned);
            pinned_file_unref(TAKE(file->pinned));
            file->state = FILE_UNOPENED;
            set_weight(files, file, 0);
        }

        if (file->references > 0 || files->now_ns - file->unused_ns < linger_ns(file))
            continue;
        if (file->pinned)
            forget(context, file->pinned);
        drop(files, file);
    }
}

size_t path_length_undeleted(const char *path)
{
    static const char suffix[] = " (deleted)";
    return strlen(path) - (text_ends_with(path, suffix) ? strlen(suffix) : 0);
}

#include "daemon/symbolization/file-broker.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/symbolization/cache-folder.h"

/* File dates lag by a timer tick, and /proc gives a process's start to the nearest tick. */
#define DATE_SLACK_NS (30 * NS_PER_MS)

/* The cache is pruned after a broker's first store, and after this many bytes or stores. */
#define PRUNING_STEP_BYTES (8 * MIB)
enum { PRUNING_STEP_STORES = 256 };

typedef struct FileRequest {
    const PinnedFile *pinned;
    Origin origin;
    const char *directory, *path;
    Author author;
    SavedRights *own_rights;
} FileRequest;

/* Reading a file of one of these can have effects, or tell the kernel's secrets. */
static bool is_kernel_filesystem(const struct statfs *filesystem)
{
    static const uint32_t types[] = {
        PROC_SUPER_MAGIC, SYSFS_MAGIC,   DEBUGFS_MAGIC,  TRACEFS_MAGIC,      SECURITYFS_MAGIC,
        BPF_FS_MAGIC,     SELINUX_MAGIC, PSTOREFS_MAGIC, CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
        EFIVARFS_MAGIC,   NSFS_MAGIC,    BINFMTFS_MAGIC, SMACK_MAGIC,        RDTGROUP_SUPER_MAGIC,
    };
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if ((uint32_t)filesystem->f_type == types[i])
            return true;
    return false;
}

/* The checks come before the real open, which on a device or a FIFO would already act. */
static int open_regular_file(int path_fd, bool only_if_public, struct statx *out_status)
{
    struct statfs filesystem;
    TRY(path_stat(path_fd, out_status));
    if (!S_ISREG(out_status->stx_mode) || (only_if_public && !(out_status->stx_mode & S_IROTH)))
        return -EACCES;
    TRY(SYS(fstatfs(path_fd, &filesystem)));
    return is_kernel_filesystem(&filesystem) ? -EACCES : io_reopen(path_fd, O_RDONLY | O_NONBLOCK);
}

static bool is_same_file(const struct statx *location, const char *path)
{
    struct statx other;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &other) == 0 &&
           other.stx_mnt_id == location->stx_mnt_id && other.stx_ino == location->stx_ino;
}

static bool is_host_root(int root)
{
    struct statx status;
    return path_stat(root, &status) == 0 &&
           (is_same_file(&status, "/") || is_same_file(&status, "/proc/1/root"));
}

/*
 * A file's symbols are used for every process that maps it, and anyone can run the system's libc in
 * a mount namespace beside a forged debug file. So under any root but the host's, a debug file must
 * belong to root or to the binary's owner. An image's maker chooses the owners in it, so a binary
 * that was mounted into a container takes debug files only from its own mount.
 */
static bool may_name_binary(const struct statx *debug_file, const PinnedFile *pinned)
{
    struct statx binary, root;
    return (debug_file->stx_uid == 0 || debug_file->stx_uid == pinned->owner) &&
           path_stat(pinned->file, &binary) == 0 && path_stat(pinned->root, &root) == 0 &&
           (binary.stx_mnt_id == root.stx_mnt_id || binary.stx_mnt_id == debug_file->stx_mnt_id);
}

static int open_in_process_root(const FileRequest *request)
{
    const PinnedFile *pinned = request->pinned;
    if (pinned->root < 0)
        return -ENOENT;
    bool root_is_hosts = is_host_root(pinned->root); /* with a user's rights it cannot be told */
    bool kept_own_rights = TRY(user_assume(&pinned->user, request->own_rights));
    struct statx status;
    AUTO_CLOSE int path_fd = TRY(path_pin(pinned->root, request->path, RESOLVE_IN_ROOT));
    AUTO_CLOSE int fd = TRY(open_regular_file(path_fd, kept_own_rights, &status));
    return root_is_hosts || may_name_binary(&status, pinned) ? take_fd(&fd) : -EACCES;
}

/* Files below the directory are opened with our rights, but a link out of it with the user's. */
static int open_in_debug_directory(const FileRequest *request)
{
    if (request->path[0] == '/' || strstr(request->path, "../"))
        return -EACCES;
    AUTO_CLOSE int directory = TRY(SYS(open(request->directory, O_PATH | O_DIRECTORY | O_CLOEXEC)));
    AUTO_CLOSE int path_fd = path_pin(directory, request->path, RESOLVE_BENEATH);
    bool kept_own_rights = false;
    if (path_fd == -EXDEV) {
        kept_own_rights = TRY(user_assume(&request->pinned->user, request->own_rights));
        path_fd = path_pin(directory, request->path, 0);
    }
    struct statx status;
    return open_regular_file(TRY(path_fd), kept_own_rights, &status);
}

/* Anyone can write to /tmp, and a former process with the same pid may have. */
static int open_jit_source(const FileRequest *request, JitSource source)
{
    const PinnedFile *pinned = request->pinned;
    if (source >= JIT_SOURCE_COUNT)
        return -EACCES;
    const PinnedJit *jit = pinned->jit;
    const char *name = jit->map_names[source];
    bool kept_own_rights = TRY(user_assume(&pinned->user, request->own_rights));
    AUTO_CLOSE int path_fd = name[0] ? path_pin(pinned->root, name, RESOLVE_NO_SYMLINKS) : -ENOENT;
    struct statx status;
    AUTO_CLOSE int fd = TRY(open_regular_file(
        TRY(path_fd == -ENOENT ? jit->files[source] : path_fd), kept_own_rights, &status));
    if (status.stx_uid != 0 && status.stx_uid != pinned->user.uid)
        return -EACCES;
    if (timestamp_ns(status.stx_mtime) + DATE_SLACK_NS < jit->started_ns[source])
        return -ESTALE;
    return take_fd(&fd);
}

/* The kernel decides at the open whether these show addresses. */
static int open_kernel_file(Origin origin, const char *module)
{
    char notes[PATH_MAX];
    snprintf(notes, sizeof(notes), "/sys/module/%s/notes/.note.gnu.build-id", module);
    if (strchr(module, '/') || module[0] == '.' || strlen(module) > NAME_MAX)
        return -EACCES;
    const char *path = origin == ORIGIN_PINNED_FILE   ? "/proc/kallsyms"
                       : origin == ORIGIN_MODULE_LIST ? "/proc/modules"
                       : module[0] == '\0'            ? "/sys/kernel/notes"
                                                      : notes;
    return SYS(open(path, O_RDONLY | O_CLOEXEC));
}

static int open_requested(const FileRequest *request)
{
    const PinnedFile *pinned = request->pinned;
    if (strlen(request->path) >= PATH_MAX)
        return -ENAMETOOLONG;
    if (request->origin == ORIGIN_CACHE)
        return cache_folder_open(
            &(CachePlace){request->directory, request->author, &pinned->id, request->path});
    if (pinned->id.kind == PINNED_KERNEL)
        return open_kernel_file(request->origin, request->path);
    if (pinned->id.kind == PINNED_SCRIPTS)
        return request->origin == ORIGIN_RUNTIME_FILE
                   ? io_reopen(pinned->runtime->file, O_RDONLY | O_NONBLOCK)
                   : -EACCES;
    if (pinned->id.kind == PINNED_JIT)
        return open_jit_source(request, request->origin - ORIGIN_JIT_SOURCE);
    if (request->origin == ORIGIN_PINNED_FILE)
        return io_reopen(pinned->file, O_RDONLY | O_NONBLOCK);
    if (request->origin == ORIGIN_PROCESS_ROOT)
        return open_in_process_root(request);
    return request->origin >= ORIGIN_DEBUG_DIRECTORY ? open_in_debug_directory(request) : -EACCES;
}

static const char *directory_of(const FileBroker *broker, Origin origin)
{
    if (origin >= ORIGIN_DEBUG_DIRECTORY)
        return broker->debug_directories.items[origin - ORIGIN_DEBUG_DIRECTORY];
    return origin == ORIGIN_CACHE && broker->cache_folder ? broker->cache_folder : "";
}

int file_broker_read_need(const FileBroker *broker, const Buffer *body, FileNeed *out)
{
    Cursor in = cursor_of(body->data, body->size);
    out->origin = cursor_number(&in, ORIGIN_DEBUG_DIRECTORY + broker->debug_directories.count - 1);
    out->path = message_take_text(&in);
    return cursor_status(&in);
}

int file_broker_open(const FileBroker *broker, const PinnedFile *pinned, FileNeed need,
                     Author *author, int *out_fd)
{
    SavedRights own_rights = {0};
    *out_fd = open_requested(&(FileRequest){pinned, need.origin, directory_of(broker, need.origin),
                                            need.path, *author, &own_rights});
    if (*out_fd >= 0 && (need.origin == ORIGIN_PROCESS_ROOT || need.origin >= ORIGIN_JIT_SOURCE))
        *author = author_merge(*author, file_author(*out_fd, &pinned->user));
    return user_restore(&own_rights);
}

static bool count_towards_pruning(FileBroker *broker, uint64_t bytes)
{
    bytes = MAX(bytes, PRUNING_STEP_BYTES / PRUNING_STEP_STORES);
    uint64_t left_bytes = broker->bytes_until_pruning;
    broker->bytes_until_pruning = bytes >= left_bytes ? PRUNING_STEP_BYTES : left_bytes - bytes;
    return bytes >= left_bytes;
}

int file_broker_store(FileBroker *broker, const PinnedFile *pinned, Author writer,
                      const Buffer *body)
{
    Cursor in = cursor_of(body->data, body->size);
    const char *name = message_take_text(&in);
    bool replaces = cursor_number(&in, 1);
    if (in.failed || !broker->cache_folder)
        return -EBADMSG;

    /* A failure only costs time, as the symbolizer can read its files again. */
    CachePlace place = {broker->cache_folder, writer, &pinned->id, name};
    int r = cache_folder_append(&place, replaces, in.next, in.left);
    if (r < 0)
        log_debug("cannot add to the cache of names: %s", strerrordesc_np(-r));
    if (count_towards_pruning(broker, in.left))
        (void)cache_folder_prune(broker->cache_folder, CACHE_MAX_BYTES - PRUNING_STEP_BYTES);
    return 0;
}

void file_broker_deinit(FileBroker *broker)
{
    text_list_deinit(&broker->debug_directories);
    free(TAKE(broker->cache_folder));
}

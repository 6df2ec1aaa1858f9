#include "daemon/symbolization/broker.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "common/base/clock.h"
#include "common/base/index.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/symbolization/cache-folder.h"

/* File dates lag by a timer tick, and /proc gives a process's start to the nearest tick. */
#define DATE_SLACK_NS (30 * NS_PER_MS)

/* The cache is pruned after a broker's first store, and after this many bytes or stores. */
#define PRUNING_STEP_BYTES (8 * MIB)
enum { PRUNING_STEP_STORES = 256 };

/* It owns all that it points to, as its thread may outlive the broker. */
typedef struct FileRequest {
    PinnedFile *pinned;
    Origin origin;
    bool root_is_hosts; /* the process's root; a thread with a user's rights cannot tell */
    char directory[PATH_MAX];
    char path[PATH_MAX];
    Author author; /* the broker's, merged with that of the file once it is open */
    int fd;        /* once it is open */
} FileRequest;

static void request_destroy(void *pointer)
{
    FileRequest *request = pointer;
    closep(&request->fd);
    pinned_file_unref(request->pinned);
    free(request);
}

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
    bool kept_own_rights = TRY(user_assume(&pinned->user));
    struct statx status;
    AUTO_CLOSE int path_fd = TRY(path_pin(pinned->root, request->path, RESOLVE_IN_ROOT));
    AUTO_CLOSE int fd = TRY(open_regular_file(path_fd, kept_own_rights, &status));
    return request->root_is_hosts || may_name_binary(&status, pinned) ? take_fd(&fd) : -EACCES;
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
        kept_own_rights = TRY(user_assume(&request->pinned->user));
        path_fd = path_pin(directory, request->path, 0);
    }
    struct statx status;
    return open_regular_file(TRY(path_fd), kept_own_rights, &status);
}

/* Anyone can write to /tmp, and a former process with the same pid may have. */
static int open_jit_source(const PinnedFile *pinned, JitSource source)
{
    if (source >= JIT_SOURCE_COUNT)
        return -EACCES;
    const PinnedJit *jit = pinned->jit;
    const char *name = jit->map_names[source];
    bool kept_own_rights = TRY(user_assume(&pinned->user));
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
        return open_jit_source(pinned, request->origin - ORIGIN_JIT_SOURCE);
    if (request->origin == ORIGIN_PINNED_FILE)
        return io_reopen(pinned->file, O_RDONLY | O_NONBLOCK);
    if (request->origin == ORIGIN_PROCESS_ROOT)
        return open_in_process_root(request);
    return request->origin >= ORIGIN_DEBUG_DIRECTORY ? open_in_debug_directory(request) : -EACCES;
}

static int request_open(void *pointer)
{
    FileRequest *request = pointer;
    request->fd = TRY(open_requested(request));
    if (request->origin == ORIGIN_PROCESS_ROOT || request->origin >= ORIGIN_JIT_SOURCE)
        request->author =
            author_merge(request->author, file_author(request->fd, &request->pinned->user));
    return request->fd;
}

static bool takes_users_rights(const PinnedFile *pinned, Origin origin)
{
    if (pinned->id.kind == PINNED_JIT)
        return origin >= ORIGIN_JIT_SOURCE && origin <= ORIGIN_LAST_JIT_SOURCE;
    return pinned->id.kind == PINNED_ELF && origin == ORIGIN_PROCESS_ROOT;
}

/* Stuck opens are counted by origin, device and user, so one user's stalled mount spares others. */
static uint64_t cause_of_stall(const PinnedFile *pinned, Origin origin)
{
    if (origin == ORIGIN_CACHE)
        return ORIGIN_CACHE;
    uint64_t device = origin >= ORIGIN_DEBUG_DIRECTORY ? 0 : pinned->id.device;
    return hash_pair(hash_pair(origin, device), pinned->user.uid);
}

static int give_file(const MessageSocket *peer, int fd)
{
    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, fd < 0 ? (uint64_t)-fd : 0);
    return message_send(peer, GIVE_FILE, &body, MAX(fd, -1));
}

typedef struct Handover {
    Broker *broker;
    const FileRequest *request;
    const MessageSocket *peer;
} Handover;

static int hand_over(void *context, int fd)
{
    const Handover *handover = context;
    if (fd >= 0)
        handover->broker->author = handover->request->author;
    return give_file(handover->peer, fd);
}

static const char *directory_of(const Broker *broker, Origin origin)
{
    if (origin >= ORIGIN_DEBUG_DIRECTORY)
        return broker->debug_directories.items[origin - ORIGIN_DEBUG_DIRECTORY];
    return origin == ORIGIN_CACHE && broker->cache_folder ? broker->cache_folder : "";
}

bool broker_needs_runtime_file(const Buffer *need)
{
    Cursor in = cursor_of(need->data, need->size);
    return cursor_number(&in, UINT64_MAX) == ORIGIN_RUNTIME_FILE;
}

int broker_serve(Broker *broker, PinnedFile *pinned, const Buffer *need, const MessageSocket *peer)
{
    Cursor in = cursor_of(need->data, need->size);
    Origin origin =
        cursor_number(&in, ORIGIN_DEBUG_DIRECTORY + broker->debug_directories.count - 1);
    const char *path = message_take_text(&in);
    TRY(cursor_status(&in));
    if (strlen(path) >= PATH_MAX)
        return give_file(peer, -ENAMETOOLONG);

    FileRequest *request = TRY_ALLOC(malloc(sizeof(*request)));
    request->pinned = pinned_file_ref(pinned);
    request->origin = origin;
    request->author = broker->author;
    request->fd = -1;
    request->root_is_hosts = origin == ORIGIN_PROCESS_ROOT && is_host_root(pinned->root);
    snprintf(request->path, sizeof(request->path), "%s", path);
    snprintf(request->directory, sizeof(request->directory), "%s", directory_of(broker, origin));
    TimedCallPlan plan = {
        .run = request_open,
        .destroy = request_destroy,
        .context = request,
        .cause = cause_of_stall(pinned, origin),
        .timeout_ms = STALL_TIMEOUT_MS,
        .cancel_fd = broker->cancel_fd,
        .user = takes_users_rights(pinned, origin) ? &pinned->user : NULL,
    };
    return timed_calls_run(&broker->calls, &plan, hand_over, &(Handover){broker, request, peer});
}

/* It owns all that it points to, as its thread may outlive the broker. */
typedef struct StoreRequest {
    Buffer body;
    char folder[PATH_MAX];
    FileIdentity pinned;
    CachePlace place;
    Cursor records;
    bool replaces, prunes;
} StoreRequest;

static int store_run(void *pointer)
{
    const StoreRequest *request = pointer;
    int r = cache_folder_append(&request->place, request->replaces, request->records.next,
                                request->records.left);
    if (request->prunes)
        (void)cache_folder_prune(request->folder, CACHE_MAX_BYTES - PRUNING_STEP_BYTES);
    return r;
}

static void store_destroy(void *pointer)
{
    StoreRequest *request = pointer;
    buffer_deinit(&request->body);
    free(request);
}

/* A failure only costs time, as the symbolizer can read its files again. */
static int store_finish(UNUSED void *context, int result)
{
    if (result < 0)
        log_debug("cannot add to the cache of names: %s", strerrordesc_np(-result));
    return 0;
}

static bool count_towards_pruning(Broker *broker, uint64_t bytes)
{
    bytes = MAX(bytes, PRUNING_STEP_BYTES / PRUNING_STEP_STORES);
    bool is_due = bytes >= broker->bytes_until_pruning;
    broker->bytes_until_pruning = is_due ? PRUNING_STEP_BYTES : broker->bytes_until_pruning - bytes;
    return is_due;
}

int broker_store(Broker *broker, const PinnedFile *pinned, Author writer, Buffer *body)
{
    Cursor in = cursor_of(body->data, body->size);
    const char *name = message_take_text(&in);
    bool replaces = cursor_number(&in, 1);
    if (in.failed || !broker->cache_folder)
        return -EBADMSG;

    StoreRequest *request = TRY_ALLOC(malloc(sizeof(*request)));
    *request = (StoreRequest){.body = TAKE(*body),
                              .pinned = pinned->id,
                              .place = {request->folder, writer, &request->pinned, name},
                              .records = in,
                              .replaces = replaces,
                              .prunes = count_towards_pruning(broker, in.left)};
    snprintf(request->folder, sizeof(request->folder), "%s", broker->cache_folder);
    TimedCallPlan plan = {
        .run = store_run,
        .destroy = store_destroy,
        .context = request,
        .cause = cause_of_stall(pinned, ORIGIN_CACHE),
        .timeout_ms = STALL_TIMEOUT_MS,
        .cancel_fd = broker->cancel_fd,
        .caller_destroys = true,
    };
    return timed_calls_run(&broker->calls, &plan, store_finish, NULL);
}

void broker_deinit(Broker *broker)
{
    timed_calls_deinit(&broker->calls);
    text_list_deinit(&broker->debug_directories);
    free(TAKE(broker->cache_folder));
}

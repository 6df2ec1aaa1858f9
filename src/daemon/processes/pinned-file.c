#include "daemon/processes/pinned-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "daemon/jobs/pool.h"

#define CLOCK_SKEW_NS (60 * NS_PER_S) /* a time further in the future is not a recent write */
#define OVERLAY_INODE_MASK ((UINT64_C(1) << 48) - 1) /* the bits above may number the layer */

enum { RESOLVE_ATTEMPTS = 8 }; /* a rename anywhere on the machine can fail a confined look-up */

int task_open(pid_t pid)
{
    char path[sizeof("/proc/-2147483648")];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    return SYS(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

int path_pin(int folder, const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
    int fd = -EAGAIN;
    for (int i = 0; i < RESOLVE_ATTEMPTS && fd == -EAGAIN; i++)
        fd = (int)SYS(syscall(SYS_openat2, folder, path, &how, sizeof(how)));
    return fd;
}

int path_stat(int fd, struct statx *out)
{
    return SYS(
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID, out));
}

static bool is_on_mount_of(const struct statx *status, const char *path)
{
    struct statx other;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_MNT_ID, &other) == 0 &&
           other.stx_mnt_id == status->stx_mnt_id;
}

/* A FUSE server makes up its files' owners, and a user can put an overlay on top of one. */
Author file_author(int fd, const User *user)
{
    struct statx status;
    struct statfs filesystem;
    if (path_stat(fd, &status) < 0 || (status.stx_mode & (S_IWGRP | S_IWOTH)) ||
        fstatfs(fd, &filesystem) < 0 || filesystem.f_type == FUSE_SUPER_MAGIC)
        return AUTHOR_UNKNOWN;
    if (filesystem.f_type != OVERLAYFS_SUPER_MAGIC || is_on_mount_of(&status, "/") ||
        is_on_mount_of(&status, "/proc/1/root"))
        return status.stx_uid;
    return author_merge(status.stx_uid, user->uid | AUTHOR_IMAGE);
}

static bool is_folder_at(const struct statx *folder, const char *path)
{
    struct statx other;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &other) == 0 &&
           other.stx_ino == folder->stx_ino && other.stx_dev_major == folder->stx_dev_major &&
           other.stx_dev_minor == folder->stx_dev_minor;
}

/* Mounts are not compared, as many a service has the host's root in a namespace of its own. */
Author root_folder_author(int root)
{
    struct statx status;
    bool is_hosts = path_stat(root, &status) == 0 &&
                    (is_folder_at(&status, "/") || is_folder_at(&status, "/proc/1/root"));
    return is_hosts ? AUTHOR_ROOT : AUTHOR_IMAGE;
}

int pinned_file_new(PinnedFile **out, PinnedKind kind, const char *module)
{
    AUTO_FREE char *name = strdup(module);
    PinnedFile *pinned = name ? malloc(sizeof(*pinned)) : NULL;
    if (!pinned)
        return -ENOMEM;
    *pinned = (PinnedFile){.references = 1,
                           .id.kind = kind,
                           .user = user_nobody(),
                           .file = -1,
                           .root = -1,
                           .memory = -1,
                           .maps = -1};
    pinned->path = pinned->module = TAKE(name);
    *out = pinned;
    return 0;
}

PinnedFile *pinned_file_ref(PinnedFile *pinned)
{
    pinned->references++;
    return pinned;
}

void pinned_file_close(PinnedFile *pinned)
{
    closep(&pinned->file);
    closep(&pinned->root);
    closep(&pinned->memory);
    closep(&pinned->maps);
    for (size_t i = 0; pinned->jit && i < JIT_SOURCE_COUNT; i++)
        closep(&pinned->jit->files[i]);
}

static void *destroy(void *pointer)
{
    PinnedFile *pinned = pointer;
    pinned_file_close(pinned);
    pinned_file_unref(pinned->runtime);
    free(pinned->jit);
    free(pinned->module);
    free(pinned);
    return NULL;
}

unsigned pinned_file_count_descriptors(const PinnedFile *pinned)
{
    unsigned count =
        (pinned->file >= 0) + (pinned->root >= 0) + (pinned->memory >= 0) + (pinned->maps >= 0);
    for (size_t i = 0; pinned->jit && i < JIT_SOURCE_COUNT; i++)
        count += pinned->jit->files[i] >= 0;
    return count;
}

/* The last close of a deleted file, or of a container's mount, waits for the disk. */
void pinned_file_unref(PinnedFile *pinned)
{
    if (!pinned || --pinned->references > 0)
        return;
    if (pinned_file_count_descriptors(pinned) == 0 || thread_start_detached(destroy, pinned) < 0)
        destroy(pinned);
}

bool pinned_file_has_changed(const PinnedFile *pinned)
{
    struct statx now;
    if (pinned->id.kind != PINNED_ELF || path_stat(pinned->file, &now) < 0)
        return false;
    bool was_unlinked = now.stx_nlink == 0 && pinned->link_count > 0;
    return now.stx_size != pinned->id.size ||
           timestamp_ns(now.stx_mtime) != pinned->id.modified_ns ||
           (timestamp_ns(now.stx_ctime) != pinned->id.changed_ns && !was_unlinked);
}

/* Every 64-bit process has the same vdso as the daemon, and its section headers come last. */
int pinned_file_open_vdso(PinnedFile **out)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return -ENOENT;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    AUTO_CLOSE int copy = TRY(SYS(memfd_create("vdso", MFD_CLOEXEC)));
    TRY(io_write_all(copy, image, size));

    struct statx status;
    TRY(path_stat(copy, &status));
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    TRY(pinned_file_new(&pinned, PINNED_ELF, MODULE_VDSO));
    pinned->file = TRY(io_reopen(copy, O_PATH));
    pinned->id.size = size;
    pinned->id.modified_ns = timestamp_ns(status.stx_mtime);
    pinned->id.changed_ns = timestamp_ns(status.stx_ctime);
    *out = TAKE(pinned);
    return 0;
}

/* A module that is loaded again gets a folder with another inode. */
uint64_t kernel_fingerprint(void)
{
    char boot[64], restriction[8] = "";
    if (io_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot)) < 0)
        return 0;
    (void)io_read_line(AT_FDCWD, "/proc/sys/kernel/kptr_restrict", restriction,
                       sizeof(restriction));
    uint64_t hash =
        stable_hash_pair(stable_hash_bytes(boot, strlen(boot)), (uint8_t)restriction[0]);
    CLEANUP(closedirp) DIR *modules = opendir("/sys/module");
    if (!modules)
        return 0;
    for (const struct dirent *entry; (entry = readdir(modules));)
        hash = stable_hash_pair(hash, entry->d_ino);
    return hash | 1;
}

int pinned_file_open_kernel(PinnedFile **out)
{
    TRY(pinned_file_new(out, PINNED_KERNEL, MODULE_KERNEL));
    (*out)->id.changed_ns = monotonic_ns();
    (*out)->id.fingerprint = kernel_fingerprint();
    return 0;
}

int pinned_file_open_scripts(PinnedFile **out, const char *module, pid_t pid, PinnedFile *runtime,
                             RuntimeMapping mapping)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    TRY(pinned_file_new(&pinned, PINNED_SCRIPTS, module));
    pinned->id.inode = (uint64_t)pid;
    pinned->id.modified_ns = monotonic_ns();
    pinned->runtime = pinned_file_ref(runtime);
    pinned->runtime_mapping = mapping;

    pid_t inner_pid;
    AUTO_CLOSE int task = TRY(task_open(pid));
    TRY(user_of_task(task, &pinned->user, &inner_pid));
    pinned->maps = TRY(SYS(openat(task, "maps", O_RDONLY | O_CLOEXEC)));
    pinned->memory = TRY(SYS(openat(task, "mem", O_RDONLY | O_CLOEXEC)));
    *out = TAKE(pinned);
    return 0;
}

/*
 * What follows opens a mapped file: through /proc/PID/map_files or /proc/PID/exe while the
 * process lives, and else by its path. Either way a candidate is accepted only if it has the mapped
 * inode and generation, and has not been written since the mapping was seen.
 */
typedef enum OpenMethod { BY_PROCESS, BY_PATH } OpenMethod;

typedef struct Candidate {
    int fd;
    OpenMethod method;
    struct statx status;
    struct statfs filesystem;
} Candidate;

static bool is_after_mmap(const MmapEvent *mapped, struct statx_timestamp time)
{
    uint64_t time_ns = timestamp_ns(time);
    return time_ns > mapped->seen_ns && time_ns < realtime_ns() + CLOCK_SKEW_NS;
}

/*
 * Renaming, unlinking and chmod move the change time too. They are harmless if the process has had
 * the file mapped all along. Otherwise they cannot be told from `cp -p` over it.
 */
static bool may_be_rewritten(const Candidate *candidate, const MmapEvent *mapped)
{
    bool stayed_mapped = candidate->method == BY_PROCESS && !mapped->mapped_later;
    return is_after_mmap(mapped, candidate->status.stx_ctime) &&
           (!stayed_mapped || is_after_mmap(mapped, candidate->status.stx_mtime));
}

static bool has_path(int fd, const char *path)
{
    char link[sizeof("/proc/self/fd/-2147483648")], target[PATH_MAX] = {0};
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof(target) - 1) > 0 && text_equal(target, path);
}

/*
 * On btrfs, stat() gives the subvolume's device and the mapping the file system's. On overlayfs,
 * the mapping may show the layer's device, and after a copy-up another inode too.
 */
static bool is_same_inode(const Candidate *candidate, const MmapEvent *mapped)
{
    const struct statx *status = &candidate->status;
    const FileKey *key = &mapped->key;
    switch ((uint32_t)candidate->filesystem.f_type) {
    case BTRFS_SUPER_MAGIC:
        return status->stx_ino == key->inode && key->major == 0;
    case OVERLAYFS_SUPER_MAGIC:
        return ((status->stx_ino ^ key->inode) & OVERLAY_INODE_MASK) == 0 ||
               (candidate->method == BY_PROCESS && !is_after_mmap(mapped, status->stx_ctime) &&
                has_path(candidate->fd, mapped->path));
    default:
        return status->stx_ino == key->inode && status->stx_dev_major == key->major &&
               status->stx_dev_minor == key->minor;
    }
}

/* These file systems put the generation into a file's handle, each in a word of its choice. */
static bool is_other_generation(const Candidate *candidate, uint32_t generation)
{
    uint32_t type = (uint32_t)candidate->filesystem.f_type;
    if (generation == 0 || (type != EXT4_SUPER_MAGIC && type != XFS_SUPER_MAGIC &&
                            type != BTRFS_SUPER_MAGIC && type != TMPFS_MAGIC))
        return false;

    union {
        struct file_handle head;
        uint32_t words[(sizeof(struct file_handle) + MAX_HANDLE_SZ) / sizeof(uint32_t)];
    } handle = {.head.handle_bytes = MAX_HANDLE_SZ};
    int mount;
    if (name_to_handle_at(candidate->fd, "", &handle.head, &mount, AT_EMPTY_PATH) < 0)
        return false;
    for (size_t i = 0; i < handle.head.handle_bytes / sizeof(uint32_t); i++)
        if (handle.words[sizeof(handle.head) / sizeof(uint32_t) + i] == generation)
            return false;
    return true;
}

/* None is taken on FUSE, where close() waits for the server and no signal interrupts it. */
static uint64_t take_fingerprint(const Candidate *candidate)
{
    if (candidate->filesystem.f_type == FUSE_SUPER_MAGIC)
        return 0;
    AUTO_CLOSE int fd = io_reopen(candidate->fd, O_RDONLY | O_NONBLOCK);
    return fd < 0 ? 0 : file_fingerprint(fd, candidate->status.stx_size);
}

/* Takes ownership of `opened`, a descriptor or a negative errno, and pins it if it is the file. */
static int try_candidate(PinnedFile *pinned, const MmapEvent *mapped, int opened, OpenMethod method)
{
    AUTO_CLOSE int fd = TRY(opened);
    Candidate candidate = {.fd = fd, .method = method};
    const struct statx *status = &candidate.status;
    TRY(path_stat(fd, &candidate.status));
    if (!S_ISREG(status->stx_mode))
        return -ENOENT;
    TRY(SYS(fstatfs(fd, &candidate.filesystem)));
    if (!is_same_inode(&candidate, mapped) ||
        is_other_generation(&candidate, (uint32_t)mapped->key.generation))
        return -ENOENT;
    if (may_be_rewritten(&candidate, mapped))
        return -ESTALE;

    pinned->id = (FileIdentity){
        .kind = PINNED_ELF,
        .device = makedev(mapped->key.major, mapped->key.minor),
        .inode = mapped->key.inode,
        .size = status->stx_size,
        .modified_ns = timestamp_ns(status->stx_mtime),
        .changed_ns = timestamp_ns(status->stx_ctime),
        .fingerprint = take_fingerprint(&candidate),
    };
    pinned->link_count = status->stx_nlink;
    pinned->owner = status->stx_uid;
    pinned->file = take_fd(&fd);
    return 0;
}

/* Once the right inode is found, changed or not, there is no point in trying other paths. */
static bool found_inode(int r)
{
    return r == 0 || r == -ESTALE;
}

/* The loader splits its first mapping of a file, and a program may split others. */
static int open_split_mapping(int task, uint64_t address)
{
    AUTO_CLOSE int fd = TRY(SYS(openat(task, "map_files", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    CLEANUP(closedirp) DIR *folder = fdopendir(fd);
    if (!folder)
        return negative_errno();
    take_fd(&fd);
    for (struct dirent *entry; (entry = readdir(folder));) {
        char *dash;
        uint64_t start = strtoull(entry->d_name, &dash, 16);
        if (*dash == '-' && start <= address && address < strtoull(dash + 1, NULL, 16))
            return SYS(openat(dirfd(folder), entry->d_name, O_PATH | O_CLOEXEC));
    }
    return -ENOENT;
}

static int open_mapping(int task, const MmapEvent *mapped)
{
    char name[sizeof("map_files/ffffffffffffffff-ffffffffffffffff")];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapped->start, mapped->end);
    int fd = SYS(openat(task, name, O_PATH | O_CLOEXEC));
    return fd == -ENOENT ? open_split_mapping(task, mapped->start) : fd;
}

/* /proc/PID/maps gives a path from our root, which for a chroot begins with the process's. */
static void cut_root_from_path(PinnedFile *pinned, int task)
{
    char root[PATH_MAX] = {0};
    const char *rest = readlinkat(task, "root", root, sizeof(root) - 1) > 1
                           ? text_after(pinned->module, root)
                           : NULL;
    if (rest && rest[0] == '/')
        pinned->path = rest;
}

/*
 * The user is read first, and used only if the file is still mapped afterwards: a process that has
 * since run a setuid program must not lend that program's rights to its former file.
 */
static int open_by_process(PinnedFile *pinned, const MmapEvent *mapped, pid_t tid)
{
    User user;
    AUTO_CLOSE int task = TRY(task_open(tid));
    AUTO_CLOSE int root = TRY(SYS(openat(task, "root", O_PATH | O_CLOEXEC)));
    TRY(user_of_task(task, &user, NULL));
    int r = try_candidate(pinned, mapped, open_mapping(task, mapped), BY_PROCESS);
    if (!found_inode(r))
        r = try_candidate(pinned, mapped, SYS(openat(task, "exe", O_PATH | O_CLOEXEC)), BY_PROCESS);
    TRY(r);
    pinned->user = user;
    pinned->root = take_fd(&root);
    cut_root_from_path(pinned, task);
    return 0;
}

static int open_by_path(PinnedFile *pinned, const MmapEvent *mapped, pid_t root_pid)
{
    AUTO_CLOSE int task = TRY(task_open(root_pid));
    AUTO_CLOSE int root = TRY(SYS(openat(task, "root", O_PATH | O_CLOEXEC)));
    int fd = path_pin(root, pinned->module, RESOLVE_IN_ROOT);
    if (fd == -ENOSYS) /* Some seccomp filters hide openat2(). The file is checked anyway. */
        fd = SYS(openat(root, pinned->module + 1, O_PATH | O_CLOEXEC));
    TRY(try_candidate(pinned, mapped, fd, BY_PATH));
    pinned->root = take_fd(&root);
    return 0;
}

/*
 * An unprivileged daemon cannot use map_files, and opens libraries by path. A process of our own
 * user is then not treated as nobody, since it has our rights anyway.
 */
static void set_user_if_ours(PinnedFile *pinned, pid_t tid)
{
    User user;
    AUTO_CLOSE int task = geteuid() != 0 ? task_open(tid) : -1;
    if (task >= 0 && user_of_task(task, &user, NULL) == 0 && user.uid == geteuid())
        pinned->user = user;
}

static int open_mapped(PinnedFile *pinned, const MmapEvent *mapped)
{
    int r = open_by_process(pinned, mapped, mapped->tid);
    if (!found_inode(r) && mapped->pid != mapped->tid)
        r = open_by_process(pinned, mapped, mapped->pid);

    if (found_inode(r))
        return r;

    set_user_if_ours(pinned, mapped->tid);
    /* Our own root may have a private /tmp, where that of pid 1 has not. */
    const pid_t root_pids[] = {mapped->tid, mapped->pid, mapped->ancestor, 1, getpid()};
    for (size_t i = 0; i < ARRAY_LEN(root_pids) && !found_inode(r); i++)
        if (root_pids[i] > 0 && (i == 0 || root_pids[i] != root_pids[i - 1]))
            r = open_by_path(pinned, mapped, root_pids[i]);
    return r;
}

int pinned_file_open_mapped(PinnedFile **out, const MmapEvent *mapped)
{
    const char *path = mapped->path;
    if (path[0] != '/')
        return -ENOENT;
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    TRY(pinned_file_new(&pinned, PINNED_ELF, path));
    TRY(open_mapped(pinned, mapped));
    pinned->author =
        author_merge(file_author(pinned->file, &pinned->user), root_folder_author(pinned->root));
    *out = TAKE(pinned);
    return 0;
}

/* Takes ownership of `opened`, and returns it if it is the mapped file. */
static int if_mapped(int opened, OpenMethod method, const MmapEvent *mapped)
{
    AUTO_CLOSE int fd = TRY(opened);
    Candidate candidate = {.fd = fd, .method = method};
    TRY(path_stat(fd, &candidate.status));
    TRY(SYS(fstatfs(fd, &candidate.filesystem)));
    return is_same_inode(&candidate, mapped) ? take_fd(&fd) : -ENOENT;
}

int path_pin_mapped(int task, int root, const MmapEvent *mapped)
{
    int fd = if_mapped(open_mapping(task, mapped), BY_PROCESS, mapped);
    return fd >= 0 ? fd : if_mapped(path_pin(root, mapped->path, RESOLVE_IN_ROOT), BY_PATH, mapped);
}

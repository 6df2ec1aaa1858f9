#include <fcntl.h>
#include <link.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/profile/catalog.h"
#include "daemon/jobs/detached.h"
#include "daemon/processes/pinned-file-private.h"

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

int pinned_file_new(PinnedFile **out, PinnedKind kind, const char *module)
{
    AUTO_FREE char *name = strdup(module);
    PinnedFile *pinned = name ? malloc(sizeof(*pinned)) : NULL;
    if (!pinned)
        return -ENOMEM;
    *pinned = (PinnedFile){
        .references = 1, .id.kind = kind, .user = user_nobody(), .file = -1, .root = -1};
    pinned->path = pinned->module = TAKE(name);
    *out = pinned;
    return 0;
}

PinnedFile *pinned_file_ref(PinnedFile *pinned)
{
    pinned->references++;
    return pinned;
}

static void *destroy(void *pointer)
{
    PinnedFile *pinned = pointer;
    closep(&pinned->file);
    closep(&pinned->root);
    free(pinned->module);
    free(pinned);
    return NULL;
}

/* The last close of a deleted file, or of a container's mount, waits for the disk. */
void pinned_file_unref(PinnedFile *pinned)
{
    if (!pinned || --pinned->references > 0)
        return;
    if ((pinned->file < 0 && pinned->root < 0) || detached_start(destroy, pinned) < 0)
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

/* The map is looked for at each request, as a runtime may write it late, or replace it. */
int pinned_file_open_jit(PinnedFile **out, pid_t pid, uint64_t started_ns)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    TRY(pinned_file_new(&pinned, PINNED_JIT, MODULE_JIT));
    pinned->id.inode = (uint64_t)pid;
    pinned->id.changed_ns = started_ns;

    pid_t inner_pid;
    AUTO_CLOSE int task = TRY(task_open(pid));
    TRY(user_of_task(task, &pinned->user, &inner_pid));
    snprintf(pinned->map_name, sizeof(pinned->map_name), "perf-%d.map", inner_pid);

    AUTO_CLOSE int root = TRY(SYS(openat(task, "root", O_PATH | O_CLOEXEC)));
    pinned->root = TRY(path_pin(root, "tmp", RESOLVE_IN_ROOT));
    pinned->file = path_pin(pinned->root, pinned->map_name, RESOLVE_NO_SYMLINKS);
    *out = TAKE(pinned);
    return 0;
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

int pinned_file_open_kernel(PinnedFile **out)
{
    TRY(pinned_file_new(out, PINNED_KERNEL, MODULE_KERNEL));
    (*out)->id.changed_ns = monotonic_ns();
    return 0;
}

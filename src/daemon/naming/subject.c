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
#include "daemon/naming/detached.h"
#include "daemon/naming/subject-private.h"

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

int subject_new(Subject **out, SubjectKind kind, const char *module)
{
    AUTO_FREE char *name = strdup(module);
    Subject *subject = name ? malloc(sizeof(*subject)) : NULL;
    if (!subject)
        return -ENOMEM;
    *subject =
        (Subject){.references = 1, .id.kind = kind, .user = user_nobody(), .file = -1, .root = -1};
    subject->path = subject->module = TAKE(name);
    *out = subject;
    return 0;
}

Subject *subject_ref(Subject *subject)
{
    subject->references++;
    return subject;
}

static void *destroy(void *pointer)
{
    Subject *subject = pointer;
    closep(&subject->file);
    closep(&subject->root);
    free(subject->module);
    free(subject);
    return NULL;
}

/* The last close of a deleted file, or of a container's mount, waits for the disk. */
void subject_unref(Subject *subject)
{
    if (!subject || --subject->references > 0)
        return;
    if ((subject->file < 0 && subject->root < 0) || detached_start(destroy, subject) < 0)
        destroy(subject);
}

bool subject_has_changed(const Subject *subject)
{
    struct statx now;
    if (subject->id.kind != SUBJECT_FILE || path_stat(subject->file, &now) < 0)
        return false;
    bool was_unlinked = now.stx_nlink == 0 && subject->link_count > 0;
    return now.stx_size != subject->id.size ||
           timestamp_ns(now.stx_mtime) != subject->id.modified_ns ||
           (timestamp_ns(now.stx_ctime) != subject->id.changed_ns && !was_unlinked);
}

/* The map is looked for at each question, as a runtime may write it late, or replace it. */
int subject_catch_jit(Subject **out, pid_t pid, uint64_t started_ns)
{
    CLEANUP(subject_unrefp) Subject *subject = NULL;
    TRY(subject_new(&subject, SUBJECT_JIT, MODULE_JIT));
    subject->id.inode = (uint64_t)pid;
    subject->id.changed_ns = started_ns;

    pid_t inner_pid;
    AUTO_CLOSE int task = TRY(task_open(pid));
    TRY(user_of_task(task, &subject->user, &inner_pid));
    snprintf(subject->map_name, sizeof(subject->map_name), "perf-%d.map", inner_pid);

    AUTO_CLOSE int root = TRY(SYS(openat(task, "root", O_PATH | O_CLOEXEC)));
    subject->root = TRY(path_pin(root, "tmp", RESOLVE_IN_ROOT));
    subject->file = path_pin(subject->root, subject->map_name, RESOLVE_NO_SYMLINKS);
    *out = TAKE(subject);
    return 0;
}

/* Every 64-bit process has the same vdso as the daemon, and its section headers come last. */
int subject_catch_vdso(Subject **out)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return -ENOENT;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    AUTO_CLOSE int copy = TRY(SYS(memfd_create("vdso", MFD_CLOEXEC)));
    TRY(io_write_all(copy, image, size));

    struct statx status;
    TRY(path_stat(copy, &status));
    CLEANUP(subject_unrefp) Subject *subject = NULL;
    TRY(subject_new(&subject, SUBJECT_FILE, MODULE_VDSO));
    subject->file = TRY(io_reopen(copy, O_PATH));
    subject->id.size = size;
    subject->id.modified_ns = timestamp_ns(status.stx_mtime);
    subject->id.changed_ns = timestamp_ns(status.stx_ctime);
    *out = TAKE(subject);
    return 0;
}

int subject_catch_kernel(Subject **out)
{
    TRY(subject_new(out, SUBJECT_KERNEL, MODULE_KERNEL));
    (*out)->id.changed_ns = monotonic_ns();
    return 0;
}

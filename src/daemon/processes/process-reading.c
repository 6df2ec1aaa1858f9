#include "daemon/processes/process-reading.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/processes/user.h"

void process_reading_deinit(ProcessReading *reading)
{
    buffer_deinit(&reading->arguments);
    cgroup_reading_set(&reading->cgroup, NULL);
}

/* Takes what the kernel has cached, and so asks no server of a file system. */
static int identify_folder(int dir_fd, const char *path, struct statx *out)
{
    return SYS(statx(dir_fd, path, AT_STATX_DONT_SYNC, STATX_INO, out));
}

/* A process that is exiting has no root, and gives -ENOENT. */
static int has_our_root(int process)
{
    struct statx ours, theirs;
    TRY(identify_folder(AT_FDCWD, "/", &ours));
    TRY(identify_folder(process, "root", &theirs));
    return ours.stx_ino == theirs.stx_ino && ours.stx_dev_major == theirs.stx_dev_major &&
           ours.stx_dev_minor == theirs.stx_dev_minor;
}

static int read_arguments(int process, size_t max_bytes, Buffer *out)
{
    AUTO_CLOSE int fd = TRY(SYS(openat(process, "cmdline", O_RDONLY | O_CLOEXEC)));
    char *bytes = TRY_ALLOC(buffer_extend(out, max_bytes));
    size_t size = (size_t)TRY(SYS(read(fd, bytes, max_bytes)));

    /* A program that gives itself a shorter title fills the rest with NULs. */
    size_t end = size;
    while (end > 0 && bytes[end - 1] == '\0')
        end--;
    buffer_truncate(out, size - end > 2 ? end + 1 : size);
    return 0;
}

int process_reading_take(ProcessReading *reading, size_t argument_bytes, bool with_cgroup)
{
    char path[sizeof("/proc/-2147483648")];
    snprintf(path, sizeof(path), "/proc/%d", reading->pid);
    AUTO_CLOSE int process = TRY(SYS(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)));
    TRY(user_read_effective(process, &reading->uid, &reading->parent_pid));
    int r = has_our_root(process);
    if (r == -ENOENT)
        return r;
    reading->has_our_root = r > 0;
    if (with_cgroup)
        TRY(cgroup_reading_take(&reading->cgroup, reading->pid, reading->pid));
    return argument_bytes > 0 ? read_arguments(process, argument_bytes, &reading->arguments) : 0;
}

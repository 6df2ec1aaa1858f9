#include "common/base/disk.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/io.h"

enum {
    /* A killed daemon's locks last a moment longer if it had just forked a worker. */
    LOCK_TRIES = 20,
    LOCK_PAUSE_US = 25000,
};

#define PARTIAL_NAME ".partial"

/* Returns 1 if it made the folder. */
static int make_folder(const char *path, mode_t mode)
{
    if (access(path, F_OK) == 0)
        return 0;
    if (mkdir(path, mode) < 0)
        return errno == EEXIST ? 0 : negative_errno();
    TRY(SYS(chmod(path, mode)));
    return 1;
}

int disk_make_folders(const char *path, mode_t mode)
{
    AUTO_FREE char *parent = TRY_ALLOC(strdup(path));
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        if (slash[strspn(slash, "/")] == '\0')
            break;
        *slash = '\0';
        TRY(make_folder(parent, 0755));
        *slash = '/';
    }
    return make_folder(path, mode);
}

int disk_lock(int dir_fd, const char *path)
{
    AUTO_CLOSE int fd =
        TRY(SYS(openat(dir_fd, path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)));
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return negative_errno();
        usleep(LOCK_PAUSE_US);
    }
    return take_fd(&fd);
}

bool disk_is_same_file(int dir_fd, const char *path, int fd)
{
    struct stat named, opened;
    return fstatat(dir_fd, path, &named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &opened) == 0 &&
           named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

int disk_list(int dir_fd, TextList *out)
{
    AUTO_CLOSE int fd = TRY(SYS(openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    CLEANUP(closedirp) DIR *folder = fdopendir(fd);
    if (!folder)
        return negative_errno();
    take_fd(&fd);

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return -errno;
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            TRY(text_list_add(out, entry->d_name));
    }
}

static int create_afresh(int dir_fd, const char *path)
{
    unlinkat(dir_fd, path, 0);
    return SYS(openat(dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

static int write_afresh(int dir_fd, const char *path, const Buffer *content, mode_t mode,
                        bool durable)
{
    AUTO_CLOSE int fd = TRY(create_afresh(dir_fd, path));
    TRY(SYS(fchmod(fd, mode)));
    TRY(io_write_all(fd, content->data, content->size));
    return durable ? SYS(fdatasync(fd)) : 0;
}

int disk_replace(int dir_fd, const char *path, const Buffer *content, mode_t mode, bool durable)
{
    CLEANUP(buffer_deinit) Buffer draft = {0};
    buffer_printf(&draft, "%s.new", path);
    TRY(buffer_status(&draft));
    TRY(buffer_status(content));

    int r = write_afresh(dir_fd, draft.data, content, mode, durable);
    if (r >= 0)
        r = SYS(renameat(dir_fd, draft.data, dir_fd, path));
    if (r < 0)
        unlinkat(dir_fd, draft.data, 0);
    return r;
}

static int fill_and_link(int fd, int content_fd, mode_t mode, int dir_fd, const char *name)
{
    struct stat status;
    TRY(SYS(fstat(content_fd, &status)));
    char block[64 * KIB];
    for (uint64_t done = 0; done < (uint64_t)status.st_size; done += sizeof(block)) {
        size_t size = MIN(sizeof(block), (uint64_t)status.st_size - done);
        TRY(io_pread_all(content_fd, block, size, done));
        TRY(io_write_all(fd, block, size));
    }
    TRY(SYS(fchmod(fd, mode)));
    TRY(SYS(fsync(fd)));

    char path[sizeof("/proc/self/fd/-2147483648")];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return SYS(linkat(AT_FDCWD, path, dir_fd, name, AT_SYMLINK_FOLLOW));
}

int disk_publish(int dir_fd, const char *name, int content_fd, mode_t mode)
{
    AUTO_CLOSE int fd = SYS(openat(dir_fd, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600));
    bool nameless = fd != -EOPNOTSUPP; /* NFS, for one, has no such files */
    if (!nameless)
        fd = create_afresh(dir_fd, PARTIAL_NAME);

    int r = fill_and_link(TRY(fd), content_fd, mode, dir_fd, name);
    if (!nameless)
        unlinkat(dir_fd, PARTIAL_NAME, 0);
    return r < 0 ? r : SYS(fsync(dir_fd));
}

int disk_sync(const char *path)
{
    AUTO_CLOSE int fd = TRY(SYS(open(path, O_RDONLY | O_CLOEXEC)));
    return SYS(fsync(fd));
}

int disk_sync_parent(const char *path)
{
    AUTO_FREE char *copy = TRY_ALLOC(strdup(path));
    return disk_sync(dirname(copy));
}

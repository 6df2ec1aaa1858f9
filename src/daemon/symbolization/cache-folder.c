#include "daemon/symbolization/cache-folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "common/base/disk.h"
#include "common/base/io.h"
#include "daemon/processes/pinned-file.h"

#define SUFFIX ".tables"

typedef struct FileName {
    char text[sizeof("4294967295-" SUFFIX) + CACHE_NAME_LENGTH];
} FileName;

static int make_name(const CachePlace *place, FileName *out)
{
    bool is_kernel = place->pinned->kind == PINNED_KERNEL;
    if (!author_has_cache(place->author) || (!is_kernel && place->pinned->kind != PINNED_ELF) ||
        strspn(place->name, "0123456789abcdef") != CACHE_NAME_LENGTH ||
        place->name[CACHE_NAME_LENGTH] != '\0')
        return -EACCES;
    if (!is_kernel) {
        snprintf(out->text, sizeof(out->text), "%" PRIu32 "-%.16s" SUFFIX, (uint32_t)place->author,
                 place->name);
        return 0;
    }
    /* The kernel's table shows its addresses, so no request about a file can name it. */
    snprintf(out->text, sizeof(out->text), "kernel-%.16s" SUFFIX, place->name);
    uint64_t fingerprint = kernel_fingerprint();
    if (fingerprint == 0 || fingerprint != place->pinned->fingerprint)
        return -ESTALE;
    return place->author == AUTHOR_ROOT ? 0 : -EACCES;
}

static int open_if_ours(int dir_fd, const char *path, int flags, struct stat *out_status)
{
    AUTO_CLOSE int fd =
        TRY(SYS(openat(dir_fd, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)));
    TRY(SYS(fstat(fd, out_status)));
    bool is_ours = out_status->st_uid == geteuid() && !(out_status->st_mode & (S_IWGRP | S_IWOTH));
    return is_ours && ((flags & O_DIRECTORY) || S_ISREG(out_status->st_mode)) ? take_fd(&fd)
                                                                              : -EACCES;
}

static int open_folder(const char *path)
{
    struct stat status;
    return open_if_ours(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, &status);
}

int cache_folder_open(const CachePlace *place)
{
    FileName name;
    struct stat status;
    TRY(make_name(place, &name));
    AUTO_CLOSE int folder = TRY(open_folder(place->folder));
    int fd = TRY(open_if_ours(folder, name.text, O_RDONLY, &status));
    /* Pruning goes by this date, which a mount may not keep by itself. */
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return fd;
}

/* Twice the free space below which the archive, by default, empties the cache. */
static int check_room(int folder, size_t bytes)
{
    struct statvfs disk;
    TRY(SYS(fstatvfs(folder, &disk)));
    uint64_t usual = disk_bytes_to_keep_free(KEEP_FREE_AUTOMATIC, disk.f_blocks * disk.f_frsize);
    uint64_t kept = 2 * MAX(usual, CACHE_KEEP_FREE_BYTES);
    return disk.f_bavail * disk.f_frsize >= kept + bytes ? 0 : -ENOSPC;
}

int cache_folder_append(const CachePlace *place, bool replaces, const void *data, size_t size)
{
    FileName name;
    TRY(make_name(place, &name));
    AUTO_CLOSE int folder = open_folder(place->folder);
    if (folder == -ENOENT && mkdir(place->folder, 0700) == 0)
        folder = open_folder(place->folder);
    TRY(check_room(TRY(folder), size));

    /* It is unlinked and not truncated, as a symbolizer may have it mapped. */
    if (replaces)
        unlinkat(folder, name.text, 0);
    struct stat status;
    AUTO_CLOSE int fd =
        TRY(open_if_ours(folder, name.text, O_WRONLY | O_CREAT | O_APPEND, &status));
    if ((uint64_t)status.st_size + size > CACHE_FILE_MAX_BYTES)
        return -EFBIG;
    int r = io_write_all(fd, data, size);
    if (r < 0)
        unlinkat(folder, name.text, 0);
    return r;
}

typedef struct ListedFile {
    const char *name;
    uint64_t used_ns, bytes;
} ListedFile;

static int compare_newest_first(const void *a, const void *b)
{
    uint64_t left = ((const ListedFile *)a)->used_ns, right = ((const ListedFile *)b)->used_ns;
    return (left < right) - (left > right);
}

int cache_folder_prune(const char *path, uint64_t max_bytes)
{
    AUTO_CLOSE int folder = TRY(open_folder(path));
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(disk_list(folder, &names));
    AUTO_VEC VEC(ListedFile) files = {0};
    VEC_FOREACH (name, &names) {
        struct stat status;
        if (!text_ends_with(*name, SUFFIX) ||
            fstatat(folder, *name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        uint64_t used_ns = MAX(timespec_to_ns(status.st_atim), timespec_to_ns(status.st_mtim));
        TRY(VEC_PUSH(&files, (ListedFile){*name, used_ns, (uint64_t)status.st_size}));
    }

    VEC_SORT(&files, compare_newest_first);
    uint64_t bytes = 0, now_ns = realtime_ns();
    VEC_FOREACH (file, &files) {
        bytes += file->bytes;
        if (bytes > max_bytes || file - files.items >= CACHE_MAX_FILES ||
            file->used_ns + CACHE_MAX_AGE_NS < now_ns)
            unlinkat(folder, file->name, 0);
    }
    return 0;
}

#include "cli/output/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/base/text.h"

enum { LINKS_MAX = 40 }; /* as many as the kernel follows */

static int folder_length(const Buffer *path)
{
    const char *slash = strrchr(path->data, '/');
    return slash ? (int)(slash + 1 - path->data) : 0;
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static int follow_links(const char *path, Buffer *out)
{
    buffer_append_text(out, path);
    for (int i = 0; i < LINKS_MAX; i++) {
        TRY(buffer_status(out));
        char target[PATH_MAX];
        ssize_t length = readlink(out->data, target, sizeof(target));
        if (length <= 0)
            return 0;
        buffer_truncate(out, target[0] == '/' ? 0 : (size_t)folder_length(out));
        buffer_append(out, target, (size_t)length);
    }
    return -ELOOP;
}

static int choose_temporary_name(const OutputFile *file, Buffer *out)
{
    uint64_t random;
    TRY(SYS(getrandom(&random, sizeof(random), 0)));
    buffer_printf(out, "%.*s.perfsnap-%016" PRIx64, folder_length(&file->path), file->path.data,
                  random);
    return buffer_status(out);
}

/* A file without a name leaves nothing behind, however the program ends. */
static int open_temporary(OutputFile *file, mode_t mode)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_printf(&name, "%.*s.", folder_length(&file->path), file->path.data);
    TRY(buffer_status(&name));
    if (access("/proc/self/fd", X_OK) == 0)
        file->fd = open(name.data, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (file->fd >= 0)
        return 0;

    buffer_truncate(&name, 0);
    TRY(choose_temporary_name(file, &name));
    file->fd = TRY(SYS(open(name.data, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)));
    file->temporary = TAKE(name);
    return 0;
}

static bool is_standard_output(const struct stat *status)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == status->st_dev &&
           output.st_ino == status->st_ino;
}

static int open_output(OutputFile *file, const char *path, mode_t mode)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (text_equal(path, "-") || (exists && is_standard_output(&old))) {
        file->fd = TRY(SYS(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)));
        return 0;
    }
    if (path[0] == '\0')
        return -ENOENT;
    if (!exists && errno != ENOENT)
        return negative_errno();
    if (exists && (!S_ISREG(old.st_mode) || old.st_nlink == 0)) {
        file->fd = TRY(SYS(open(path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC)));
        return 0;
    }
    if (exists)
        TRY(SYS(faccessat(AT_FDCWD, path, W_OK, AT_EACCESS)));

    TRY(follow_links(path, &file->path));
    TRY(open_temporary(file, exists ? old.st_mode & ACCESSPERMS : mode));
    return exists ? SYS(fchmod(file->fd, old.st_mode & ACCESSPERMS)) : 0;
}

int output_file_open(OutputFile *file, const char *path, mode_t mode, Error *error)
{
    int r = open_output(file, path, mode);
    if (r < 0) {
        output_file_deinit(file);
        return ERROR(error, r, "cannot write %s: %m", path);
    }
    return 0;
}

static int publish(OutputFile *file)
{
    TRY(SYS(fsync(file->fd)));
    if (file->temporary.size == 0) {
        CLEANUP(buffer_deinit) Buffer name = {0};
        TRY(choose_temporary_name(file, &name));
        char self[32];
        snprintf(self, sizeof(self), "/proc/self/fd/%d", file->fd);
        TRY(SYS(linkat(AT_FDCWD, self, AT_FDCWD, name.data, AT_SYMLINK_FOLLOW)));
        file->temporary = TAKE(name);
    }
    TRY(SYS(rename(file->temporary.data, file->path.data)));
    buffer_deinit(&file->temporary);
    return 0;
}

int output_file_commit(OutputFile *file, Error *error)
{
    int r = file->path.size > 0 ? publish(file) : 0;
    if (r < 0)
        return ERROR(error, r, "cannot write %s: %m", file->path.data);
    closep(&file->fd);
    return 0;
}

void output_file_deinit(OutputFile *file)
{
    if (file->temporary.size > 0)
        unlink(file->temporary.data);
    closep(&file->fd);
    buffer_deinit(&file->path);
    buffer_deinit(&file->temporary);
}

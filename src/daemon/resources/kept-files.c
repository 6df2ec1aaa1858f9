#include "daemon/resources/kept-files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static int read_text(KeptFiles *files, int fd)
{
    size_t size = (size_t)TRY(SYS(pread(fd, files->text, sizeof(files->text), 0)));
    if (size == sizeof(files->text))
        return -EFBIG;
    files->text[size] = '\0';
    return 0;
}

/* A cgroup's file goes dead when its controller is disabled, which may since have been undone. */
int kept_files_read(KeptFiles *files, int *fd, int dir_fd, const char *folder, const char *name)
{
    if (*fd >= 0 && read_text(files, *fd) == 0)
        return 0;
    kept_files_close(files, fd);

    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    AUTO_CLOSE int opened = TRY(SYS(openat(dir_fd, path, O_RDONLY | O_CLOEXEC)));
    TRY(read_text(files, opened));
    if (files->spare_descriptors > 0) {
        files->spare_descriptors--;
        *fd = take_fd(&opened);
    }
    return 0;
}

int kept_files_stat(KeptFiles *files, int *fd, int dir_fd, const char *folder, struct stat *out)
{
    if (*fd < 0 && files->spare_descriptors > 0) {
        *fd = TRY(SYS(openat(dir_fd, folder, O_PATH | O_CLOEXEC)));
        files->spare_descriptors--;
    }
    return SYS(*fd >= 0 ? fstat(*fd, out) : fstatat(dir_fd, folder, out, 0));
}

void kept_files_close(KeptFiles *files, int *fd)
{
    files->spare_descriptors += *fd >= 0;
    closep(fd);
}

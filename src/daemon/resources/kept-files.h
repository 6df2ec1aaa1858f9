/* Reads the kernel's small files again and again. One that stays open takes a quarter of the time.
 */
#pragma once

#include <sys/stat.h>

#include "common/base/macro.h"

/* Set the first field. */
typedef struct KeptFiles {
    size_t spare_descriptors; /* beyond them, a file is opened for each read */
    char text[64 * KIB];      /* of the last read. It has room for the I/O of some hundred disks */
} KeptFiles;

/*
 * Reads through `*fd`. If that is -1 or no longer works, it opens `folder/name`, and may keep it
 * there. The kernel must make the file in one piece. One that is too long is -EFBIG.
 */
int kept_files_read(KeptFiles *files, int *fd, int dir_fd, const char *folder, const char *name);

/* The same for a folder's status. */
int kept_files_stat(KeptFiles *files, int *fd, int dir_fd, const char *folder, struct stat *out);

/* Takes -1 too. */
void kept_files_close(KeptFiles *files, int *fd);

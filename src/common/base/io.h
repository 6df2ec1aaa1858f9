/* Whole reads and writes on blocking descriptors. All return 0 or a negative errno. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "common/base/buffer.h"

DEFINE_CLEANUP(DIR, closedir)

int io_write_all(int fd, const void *data, size_t size);
int io_pwrite_all(int fd, const void *data, size_t size, uint64_t offset);

/* A file that ends early is -ENODATA. */
int io_pread_all(int fd, void *data, size_t size, uint64_t offset);

/* These append up to the end of the file. More than `max_bytes` is -EFBIG. */
int io_read_to_end(int fd, size_t max_bytes, Buffer *out);
int io_read_file(int dir_fd, const char *path, size_t max_bytes, Buffer *out);

/*
 * Reads the first line of a small file, as in /proc and /sys, without its end; a long one is cut.
 */
int io_read_line(int dir_fd, const char *path, char *line, size_t line_bytes);

/* Opens the file behind a descriptor again, as one does with O_PATH. Returns the new descriptor. */
int io_reopen(int fd, int flags);

/*
 * One sendmsg() on a Unix socket, with `fd` attached unless it is -1, and no SIGPIPE. Returns the
 * bytes sent.
 */
ssize_t io_send_with_fd(int socket_fd, const void *data, size_t size, int fd);

/*
 * One recvmsg(). Returns the bytes read. `*fd` is set only if a descriptor came; a former one is
 * closed.
 */
ssize_t io_receive_with_fd(int socket_fd, void *data, size_t size, int *fd);

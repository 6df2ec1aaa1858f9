#include "common/base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define RETRY(call) SYS(TEMP_FAILURE_RETRY(call))

typedef union OneDescriptor {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} OneDescriptor;

int io_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;)
        done += (size_t)TRY(RETRY(write(fd, (const char *)data + done, size - done)));
    return 0;
}

int io_pwrite_all(int fd, const void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
        done += (size_t)TRY(
            RETRY(pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done))));
    return 0;
}

int io_pread_all(int fd, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        long n = TRY(RETRY(pread(fd, (char *)data + done, size - done, (off_t)(offset + done))));
        if (n == 0)
            return -ENODATA;
        done += (size_t)n;
    }
    return 0;
}

int io_read_to_end(int fd, size_t max_bytes, Buffer *out)
{
    char block[16 * KIB];
    for (size_t total = 0;;) {
        size_t n = (size_t)TRY(RETRY(read(fd, block, sizeof(block))));
        total += n;
        if (total > max_bytes)
            return -EFBIG;
        buffer_append(out, block, n);
        if (n == 0 || out->failed)
            return buffer_status(out);
    }
}

int io_read_file(int dir_fd, const char *path, size_t max_bytes, Buffer *out)
{
    AUTO_CLOSE int fd = TRY(SYS(openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY)));
    return io_read_to_end(fd, max_bytes, out);
}

int io_read_line(int dir_fd, const char *path, char *line, size_t line_bytes)
{
    AUTO_CLOSE int fd = TRY(SYS(openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY)));
    long n = TRY(RETRY(read(fd, line, line_bytes - 1)));
    line[n] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return 0;
}

int io_reopen(int fd, int flags)
{
    char path[sizeof("/proc/self/fd/-2147483648")];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return SYS(open(path, flags | O_CLOEXEC | O_NOCTTY));
}

ssize_t io_send_with_fd(int socket_fd, const void *data, size_t size, int fd)
{
    OneDescriptor control = {.bytes = {0}};
    struct iovec vector = {.iov_base = (void *)data, .iov_len = size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL));
}

ssize_t io_receive_with_fd(int socket_fd, void *data, size_t size, int *fd)
{
    OneDescriptor control = {.bytes = {0}};
    struct iovec vector = {.iov_base = data, .iov_len = size};
    /* With room for exactly one descriptor, the kernel closes any others. */
    struct msghdr message = {.msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(*fd))};
    long n = TRY(RETRY(recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC)));
    if (control.header.cmsg_len == CMSG_LEN(sizeof(*fd)) &&
        control.header.cmsg_type == SCM_RIGHTS) {
        closep(fd);
        memcpy(fd, control.bytes + CMSG_LEN(0), sizeof(*fd));
    }
    return n;
}

/*
 * Linked into a copy of perfsnapd, in front of its allocations and system calls.
 *
 * A fault site is a call together with the few calls that led to it, which is the same in every run
 * of one build. PERFSNAP_FAULT_LOG names a file that gets each site as it is first reached.
 * PERFSNAP_FAULT names one site, whose first call then fails.
 */
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/base/index.h"

enum {
    SITE_DEPTH = 5, /* with this file's own frames */
    SITES_MAX = 1 << 14,
};

extern const char __executable_start[], __etext[];

static struct {
    uint64_t site;
    int log_fd;
    _Atomic uint64_t reached[SITES_MAX];
} faults;

int __real_open64(const char *path, int flags, ...);

__attribute__((constructor)) static void read_environment(void)
{
    const char *site = getenv("PERFSNAP_FAULT");
    const char *log = getenv("PERFSNAP_FAULT_LOG");
    faults.site = site ? strtoull(site, NULL, 16) : 0;
    faults.log_fd = log ? __real_open64(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
}

static bool is_first_visit(uint64_t site)
{
    for (size_t i = site;; i++) {
        uint64_t known = 0;
        if (atomic_compare_exchange_strong(&faults.reached[i % SITES_MAX], &known, site) ||
            known == site)
            return known == 0;
    }
}

__attribute__((noinline)) static bool fails(const char *call, int code)
{
    void *frames[SITE_DEPTH + 1];
    uint64_t site = 1;
    for (int i = 0, count = backtrace(frames, ARRAY_LEN(frames)); i < count; i++) {
        const char *frame = frames[i];
        if (frame >= __executable_start && frame < __etext)
            site = stable_hash_pair(site, (uint64_t)(frame - __executable_start));
    }
    if (!is_first_visit(site))
        return false;
    dprintf(faults.log_fd, "%llx %s\n", (unsigned long long)site, call);
    errno = code;
    return site == faults.site;
}

#define WRAP(Result, name, failure, code, parameters, arguments)                                   \
    Result __real_##name parameters;                                                               \
    Result __wrap_##name parameters;                                                               \
    Result __wrap_##name parameters                                                                \
    {                                                                                              \
        return fails(#name, code) ? (failure) : __real_##name arguments;                           \
    }

#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        bool creates = ((flags)&O_CREAT) || ((flags)&O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                          \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

/* The linker is told of each of these in meson.build. */
// clang-format off
WRAP(void *, malloc, NULL, ENOMEM, (size_t size), (size))
WRAP(void *, calloc, NULL, ENOMEM, (size_t n, size_t size), (n, size))
WRAP(void *, reallocarray, NULL, ENOMEM, (void *old, size_t n, size_t size), (old, n, size))
WRAP(char *, strdup, NULL, ENOMEM, (const char *text), (text))
WRAP(char *, strndup, NULL, ENOMEM, (const char *text, size_t n), (text, n))
WRAP(void *, mmap64, MAP_FAILED, ENOMEM, (void *at, size_t size, int rights, int flags, int fd, off_t offset), (at, size, rights, flags, fd, offset))
WRAP(int, pthread_create, EAGAIN, EAGAIN, (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *with), (thread, how, run, with))
WRAP(int, open64, -1, EMFILE, (const char *path, int flags, ...), (path, flags, MODE_AFTER(flags)))
WRAP(int, openat64, -1, EMFILE, (int at, const char *path, int flags, ...), (at, path, flags, MODE_AFTER(flags)))
WRAP(DIR *, opendir, NULL, EMFILE, (const char *path), (path))
WRAP(DIR *, fdopendir, NULL, ENOMEM, (int fd), (fd))
WRAP(int, memfd_create, -1, EMFILE, (const char *name, unsigned flags), (name, flags))
WRAP(int, eventfd, -1, EMFILE, (unsigned value, int flags), (value, flags))
WRAP(int, epoll_create1, -1, EMFILE, (int flags), (flags))
WRAP(int, socket, -1, EMFILE, (int domain, int type, int protocol), (domain, type, protocol))
WRAP(int, socketpair, -1, EMFILE, (int domain, int type, int protocol, int fds[2]), (domain, type, protocol, fds))
WRAP(ssize_t, read, -1, EIO, (int fd, void *data, size_t size), (fd, data, size))
WRAP(ssize_t, pread64, -1, EIO, (int fd, void *data, size_t size, off_t at), (fd, data, size, at))
WRAP(ssize_t, write, -1, ENOSPC, (int fd, const void *data, size_t size), (fd, data, size))
WRAP(ssize_t, pwrite64, -1, ENOSPC, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at))
WRAP(ssize_t, sendmsg, -1, ENOBUFS, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
WRAP(ssize_t, recvmsg, -1, ENOMEM, (int fd, struct msghdr *message, int flags), (fd, message, flags))
WRAP(int, fsync, -1, EIO, (int fd), (fd))
WRAP(int, fdatasync, -1, EIO, (int fd), (fd))
WRAP(int, linkat, -1, ENOSPC, (int from_at, const char *from, int to_at, const char *to, int flags), (from_at, from, to_at, to, flags))
WRAP(int, renameat, -1, ENOSPC, (int from_at, const char *from, int to_at, const char *to), (from_at, from, to_at, to))
WRAP(int, unlinkat, -1, EIO, (int at, const char *path, int flags), (at, path, flags))
// clang-format on

#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * As fstat(). glibc's is a newfstatat() whose flags the seccomp filter must look at, while the
 * kernel allows this call without running the filter. A single sample in the filter's code would
 * have all of kallsyms read anew.
 */
static inline int file_status(int fd, struct stat *out)
{
    return (int)syscall(SYS_fstat, fd, out);
}

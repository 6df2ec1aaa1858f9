/* For fuzz targets whose parser takes a descriptor. */
#pragma once

#include <sys/mman.h>

#include "common/base/io.h"

static inline int memory_file(const void *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || io_pwrite_all(fd, data, size, 0) < 0)
        abort();
    return fd;
}

#include "daemon/archive/retention.h"

#include <sys/statvfs.h>

#include "common/base/clock.h"

DiskSpace retention_measure_disk(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0)
        return (DiskSpace){0};
    return (DiskSpace){.total_bytes = disk.f_blocks * disk.f_frsize,
                       .free_bytes = disk.f_bavail * disk.f_frsize};
}

static size_t count_beyond_limits(const Retention *retention, const StoredSnapshot *stored,
                                  size_t count)
{
    uint64_t keep_s = retention->keep_ns / NS_PER_S + (retention->keep_ns % NS_PER_S > 0);
    uint64_t later_s = 0;
    uint64_t bytes = stored[count - 1].bytes;
    for (size_t i = count - 1; i > 0; i--) {
        later_s += stored[i].name.end_s - stored[i].name.start_s;
        bytes += stored[i - 1].bytes;
        if (later_s >= keep_s || bytes > retention->max_bytes)
            return i;
    }
    return 0;
}

static size_t count_for_free_space(const Retention *retention, const StoredSnapshot *stored,
                                   size_t count, DiskSpace disk)
{
    uint64_t wanted_bytes = disk_bytes_to_keep_free(retention->keep_free_bytes, disk.total_bytes);
    if (disk.free_bytes >= wanted_bytes)
        return 0;

    uint64_t missing_bytes = MIN(wanted_bytes - disk.free_bytes, disk.added_bytes);
    size_t expired = 0;
    for (uint64_t freed_bytes = 0; freed_bytes < missing_bytes && expired < count - 1; expired++)
        freed_bytes += stored[expired].bytes;
    return expired;
}

size_t retention_count_expired(const Retention *retention, const StoredSnapshot *stored,
                               size_t count, DiskSpace disk)
{
    if (count == 0)
        return 0;
    size_t beyond_limits = count_beyond_limits(retention, stored, count);
    size_t for_free_space = count_for_free_space(retention, stored, count, disk);
    return MAX(beyond_limits, for_free_space);
}

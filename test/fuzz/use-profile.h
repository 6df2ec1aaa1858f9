/* What any profile that a reader has accepted must withstand. */
#pragma once

#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/profile/merge.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"
#include "query/selection/filter.h"

static inline int rewound(int fd)
{
    lseek(fd, 0, SEEK_SET);
    return fd;
}

static inline void write_and_check(const Profile *profile)
{
    AUTO_CLOSE int fd = memfd_create("written", MFD_CLOEXEC);
    CLEANUP(profile_deinit) Profile again = {0};
    if (xml_write(profile, fd, COMPRESSION_NONE, NULL) < 0 ||
        xml_read_checking_sums(rewound(fd), &again, NULL) < 0)
        abort();
}

static inline void check_selection(Profile *profile)
{
    Selection selection = {.since_ns = profile->start_ns + 2 * NS_PER_S, .without_idle = true};
    if (filter_apply(&selection, profile, &(FilterCounts){0}) <= 0)
        return;
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &merged};
    if (merge_add(&merge, profile) == 0)
        write_and_check(&merged);
}

#include "cli/output/package-cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/user-cache.h"

#define FILE_NAME "debug-packages"

enum { RECORDS_MAX = 256 }; /* more than the packaged files without names that a machine runs */

/* The file is an array of these, the newest first. */
typedef struct Record {
    uint64_t checksum; /* of the key and the package, so that a damaged record matches no key */
    DebugPackage package;
} Record;

static uint64_t checksum_of(uint64_t key, const DebugPackage *package)
{
    return stable_hash_pair(key, stable_hash_bytes(package, sizeof(*package)));
}

static int open_folder(bool create)
{
    char path[PATH_MAX];
    TRY(user_cache_path("", path));
    if (create)
        TRY(disk_make_folders(path, 0700));
    AUTO_CLOSE int fd = TRY(SYS(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    struct stat status;
    TRY(SYS(fstat(fd, &status)));
    return status.st_uid == geteuid() ? take_fd(&fd) : -EACCES;
}

/* Returns how many there are. */
static size_t read_records(int folder_fd, Buffer *records)
{
    int r = io_read_file(folder_fd, FILE_NAME, RECORDS_MAX * sizeof(Record), records);
    return r < 0 ? 0 : records->size / sizeof(Record);
}

static bool recall(uint64_t key, DebugPackage *out)
{
    AUTO_CLOSE int folder_fd = open_folder(false);
    CLEANUP(buffer_deinit) Buffer records = {0};
    size_t count = folder_fd < 0 ? 0 : read_records(folder_fd, &records);
    for (size_t i = 0; i < count; i++) {
        Record record;
        memcpy(&record, records.data + i * sizeof(record), sizeof(record));
        if (record.checksum == checksum_of(key, &record.package)) {
            *out = record.package;
            return true;
        }
    }
    return false;
}

static void remember(uint64_t key, const DebugPackage *package)
{
    AUTO_CLOSE int folder_fd = open_folder(true);
    if (folder_fd < 0)
        return;
    CLEANUP(buffer_deinit) Buffer old = {0};
    size_t kept = read_records(folder_fd, &old);

    Record record;
    memset(&record, 0, sizeof(record));
    record.checksum = checksum_of(key, package);
    record.package = *package;
    CLEANUP(buffer_deinit) Buffer records = {0};
    buffer_append(&records, &record, sizeof(record));
    buffer_append(&records, buffer_text(&old), MIN(kept, (size_t)RECORDS_MAX - 1) * sizeof(record));
    if (buffer_status(&records) == 0)
        disk_replace(folder_fd, FILE_NAME, &records, 0600, false);
}

DebugPackage package_cache_find_debug(const char *path, const char *build_id)
{
    uint64_t key = packages_search_key(path, build_id);
    DebugPackage package;
    if (!recall(key, &package) && packages_find_debug(path, build_id, &package) == 0)
        remember(key, &package);
    return package;
}

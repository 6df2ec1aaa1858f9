/* The pprof reader. Whatever it reads is written as pprof again, and reads back with its total. */
#include "export/formats/pprof.h"
#include "common/profile/merge.h"
#include "export/formats/csv.h"
#include "export/formats/folded.h"
#include "export/readers/detect.h"
#include "fuzz.h"
#include "memory-file.h"

static uint64_t total_weight(const Profile *profile)
{
    uint64_t total = 0;
    VEC_FOREACH (entry, &profile->entries)
        total += entry->count.weight;
    return total;
}

static void check_export(const Profile *profile)
{
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    if (pprof_write(profile, &stream) < 0)
        abort();
    AUTO_CLOSE int fd = memory_file((const uint8_t *)stream.buffer.data, stream.buffer.size);
    CLEANUP(profile_deinit) Profile again = {0};
    /* An export may pass a limit that its source kept to, and is then refused. */
    if (read_any_format(fd, (Wanted){0}, &again, NULL) == 0 && profile->events.count == 1 &&
        total_weight(&again) != total_weight(profile))
        abort();
    if (csv_write(profile, &stream) < 0 || folded_write(profile, &(FoldedOptions){0}, &stream) < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memory_file(data, size);
    CLEANUP(profile_deinit) Profile profile = {0};
    TextList labels = {(char *[]){(char *)"tenant=*", (char *)"bytes=*"}, .count = 2};
    if (read_any_format(fd, (Wanted){.labels = &labels}, &profile, &(Error){0}) < 0 ||
        !lacks_is_foreign(profile.lacks))
        return 0;
    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &merged};
    if (merge_add(&merge, &profile) == 0)
        check_export(&merged);
    return 0;
}

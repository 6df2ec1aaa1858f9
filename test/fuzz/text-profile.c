/*
 * The readers of OProfile's XML and of folded stacks, each with a corpus of its own. Whatever they
 * read has clean names and sums that agree, and can be merged and written.
 */
#include <fcntl.h>

#include "common/base/text.h"
#include "common/profile/merge.h"
#include "export/formats/folded.h"
#include "export/readers/detect.h"
#include "fuzz.h"
#include "memory-file.h"

static void check(const Profile *profile)
{
    for (StringId id = 0; id < strings_count(&profile->catalog.strings); id++) {
        const char *text = profile_text(profile, id);
        if (text_clean_length(text, strlen(text)) != strlen(text))
            abort();
    }
    uint64_t samples = 0;
    VEC_FOREACH (entry, &profile->entries)
        samples += entry->count.samples;
    VEC_FOREACH (cpu, &profile->cpus)
        samples -= cpu->samples;
    if (samples != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memory_file(data, size);
    CLEANUP(profile_deinit) Profile profile = {0};
    Error error = {0};
    if (read_any_format(fd, (Wanted){0}, &profile, &error) < 0 || !lacks_is_foreign(profile.lacks))
        return 0;
    check(&profile);

    CLEANUP(profile_deinit) Profile merged = {0};
    CLEANUP(merge_deinit) Merge merge = {.profile = &merged};
    AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    output_stream_open(&stream, sink, COMPRESSION_NONE);
    if (merge_add(&merge, &profile) == 0 && folded_write(&merged, &(FoldedOptions){0}, &stream) < 0)
        abort();
    return 0;
}

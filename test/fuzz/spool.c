/* The first byte says whether the rest is a whole spool, or the payload of one sound chunk. */
#include "common/spool/spool.h"
#include "common/spool/format.h"
#include "fuzz.h"
#include "memory-file.h"

static void check_references(const Profile *profile)
{
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event >= profile->events.count ||
            entry->key.thread >= profile->threads.count)
            abort();
    VEC_FOREACH (location, &profile->frames)
        if (*location >= profile->catalog.locations.count)
            abort();
    if (profile->sources.count != 1 || profile->end_ns < profile->start_ns)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_deinit) Buffer file = {0};
    Cursor in = cursor_of(data, size);
    if (cursor_number32(&in) == 0) {
        buffer_append(&file, in.next, in.left);
    } else {
        SpoolChunk chunk = {.definitions = cursor_blob(&in), .end_ns = UINT64_MAX / 8};
        chunk.counts = in;
        spool_put_preamble(&file);
        spool_put_chunk(&file, &chunk);
    }
    AUTO_CLOSE int fd = memory_file(file.data, file.size);

    CLEANUP(profile_deinit) Profile profile = {0};
    SpoolSummary summary;
    if (spool_load(fd, &profile, NULL) < 0)
        return 0;
    check_references(&profile);
    if (spool_summarize(fd, &summary, NULL) < 0 || summary.end_ns != profile.end_ns)
        abort();
    return 0;
}

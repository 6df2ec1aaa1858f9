/*
 * If the first byte is 0, the rest is a whole spool. Otherwise it is the version of a spool, and
 * the rest is the payload of its one chunk.
 */
#include "common/spool/spool.h"
#include "common/spool/format.h"
#include "fuzz.h"
#include "memory-file.h"

static void check_references(const Profile *profile)
{
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event >= profile->events.count ||
            entry->key.thread >= profile->threads.count ||
            entry->key.cgroup >= strings_count(&profile->catalog.strings))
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
    SpoolPreamble preamble = {SPOOL_MAGIC, cursor_number32(&in)};
    if (preamble.version == 0) {
        buffer_append(&file, in.next, in.left);
    } else {
        SpoolChunk chunk = {.definitions = cursor_blob(&in), .end_ns = UINT64_MAX / 8};
        chunk.counts = in;
        buffer_append(&file, &preamble, sizeof(preamble));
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

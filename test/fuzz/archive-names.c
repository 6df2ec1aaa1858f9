/* The names that the archive takes for its own stay in their folder, and its state reads back. */
#include "common/spool/snapshot-name.h"
#include "daemon/archive/state.h"
#include "fuzz.h"

static void check_state(char *text)
{
    CLEANUP(archive_state_deinit) ArchiveState state = {0};
    if (archive_state_parse(text, &state) < 0)
        return;
    CLEANUP(buffer_deinit) Buffer written = {0};
    CLEANUP(archive_state_deinit) ArchiveState again = {0};
    archive_state_format(&state, &written);
    if (archive_state_parse(written.data, &again) < 0 || again.sequence != state.sequence ||
        again.hosts.count != state.hosts.count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_append(&text, data, size);

    SnapshotName name;
    uint64_t sequence;
    if (snapshot_name_parse(text.data, &name) == 0 &&
        (strchr(text.data, '/') || name.end_s < name.start_s))
        abort();
    if (spool_name_parse(text.data, &sequence) == 0 && sequence > SEQUENCE_MAX)
        abort();
    check_state(text.data);
    return 0;
}

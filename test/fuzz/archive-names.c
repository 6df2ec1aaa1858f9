/* The names that the archive takes for its own stay in their folder, and its memo reads back. */
#include "common/spool/snapshot-name.h"
#include "daemon/archive/memo.h"
#include "fuzz.h"

static void check_memo(char *text)
{
    CLEANUP(memo_deinit) Memo memo = {0};
    if (memo_parse(text, &memo) < 0)
        return;
    CLEANUP(buffer_deinit) Buffer written = {0};
    CLEANUP(memo_deinit) Memo again = {0};
    memo_format(&memo, &written);
    if (memo_parse(written.data, &again) < 0 || again.sequence != memo.sequence ||
        again.hosts.count != memo.hosts.count)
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
    check_memo(text.data);
    return 0;
}

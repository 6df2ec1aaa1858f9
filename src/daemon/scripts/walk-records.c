#include "daemon/scripts/walk-records.h"

void walk_records_deinit(WalkRecords *records)
{
    buffer_deinit(&records->bytes);
    index_deinit(&records->index);
}

static const WalkRecord *record_at(const WalkRecords *records, size_t offset)
{
    return (const void *)(records->bytes.data + offset);
}

static const ScriptStack *stack_of(const WalkRecord *record)
{
    return (const void *)(record + 1);
}

static size_t next_offset(const WalkRecords *records, size_t offset)
{
    return offset + sizeof(WalkRecord) + script_stack_bytes(stack_of(record_at(records, offset)));
}

/* Without memory, some samples have no script frames. */
void walk_records_renew(WalkRecords *records, uint64_t time_ns)
{
    Buffer *bytes = &records->bytes;
    if (bytes->size == 0 && !bytes->failed)
        return;
    size_t offset = 0;
    while (offset < bytes->size && record_at(records, offset)->time_ns < time_ns)
        offset = next_offset(records, offset);
    buffer_consume(bytes, offset);
    buffer_truncate(bytes, bytes->size);

    index_clear(&records->index);
    for (offset = 0; offset < bytes->size; offset = next_offset(records, offset))
        (void)index_add(&records->index, hash_pair(record_at(records, offset)->ring_position, 0),
                        offset);
}

/*
 * The hook also runs for a sample that the perf ring then has no room for. But the next thing in
 * that ring is a PERF_RECORD_LOST, so no other sample takes its position. The one sample that the
 * kernel writes along with that record has no script frames.
 */
const ScriptStack *walk_records_find(const WalkRecords *records, const Ring *ring)
{
    INDEX_FOREACH (offset, &records->index, hash_pair(ring->tail, 0)) {
        const WalkRecord *record = record_at(records, offset);
        if (record->ring_position == ring->tail && record->event_id >= ring->first_event_id &&
            record->event_id <= ring->last_event_id)
            return stack_of(record);
    }
    return NULL;
}

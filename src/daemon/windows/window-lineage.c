#include "daemon/windows/window-lineage.h"

#include "common/spool/format.h"

void window_lineage_deinit(WindowLineage *list)
{
    VEC_FOREACH (process, list)
        lineage_unref(process->lineage);
    VEC_DEINIT(list);
}

int window_lineage_add(WindowLineage *list, const ProcessImage *image)
{
    if (image->pid <= 0)
        return 0;
    TRY(VEC_PUSH(list, (SpooledLineage){.image_id = image->id, .lineage = image->lineage}));
    lineage_ref(image->lineage);
    return 0;
}

static int write_record(const SpooledLineage *process, LineageTracker *tracker, Buffer *out)
{
    const ImageLineage *lineage = process->lineage;
    ShownLineage shown = lineage_tracker_show(tracker, lineage);
    size_t start = tlv_begin(out, SPOOL_LINEAGE);
    BUFFER_PUT_NUMBERS(out, process->image_id, lineage->uid_plus_one, shown.parent_pid);
    buffer_put_text(out, shown.user);
    buffer_put_text(out, shown.parent);
    buffer_put_text(out, shown.ancestor);
    buffer_put_blob(out, lineage->arguments ?: "", lineage->argument_bytes);
    tlv_end(out, start);
    return buffer_status(out);
}

void window_lineage_write(WindowLineage *list, LineageTracker *tracker, Buffer *definitions)
{
    VEC_FOREACH (process, list) {
        uint64_t revision = lineage_tracker_revision(tracker, process->lineage);
        if (revision == process->revision)
            continue;
        size_t size_before = definitions->size;
        if (write_record(process, tracker, definitions) < 0) {
            buffer_truncate(definitions, size_before);
            return;
        }
        process->revision = revision;
    }
}

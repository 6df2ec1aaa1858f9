/* Erases a span on request, and leaves none of its bytes in any file. */
#include "history/store/maintain.h"
#include "history/store/writer.h"

/* It rewrites the file even where no part is left to erase, as an earlier try may have died. */
static int forget_in_stretch(Stretch *stretch, Span span, Span *erased, Error *error)
{
    AUTO_VEC StoredPartList overlapping = {0}, parts = {0};
    TRY(contents_cover_span(&stretch->contents, span, false, &overlapping));
    VEC_FOREACH (part, &overlapping) {
        PART_FOREACH_WINDOW (window, &stretch->contents, part) {
            if (spans_overlap(window->span, span)) {
                TRY(VEC_PUSH(&parts, *part));
                *erased = span_hull(*erased, part->span);
                break;
            }
        }
    }
    if (parts.count > 0)
        TRY(stretch_erase(stretch, &parts, error));
    return database_rewrite(stretch->path.text, error);
}

static int forget_stretch(HistoryWriter *writer, StretchName name, Span span, Span *erased,
                          Error *error)
{
    int r = writer_read_stretch(writer, name, error);
    if (r >= 0)
        r = writer_note_result(writer, name,
                               forget_in_stretch(&writer->stretch, span, erased, error), error);
    return is_gone(r) || is_foreign(r) ? 0 : r;
}

/* Of a file that cannot be read only the day is known, and its last window may reach past that. */
static bool may_hold(const InventoryEntry *entry, Span span)
{
    uint64_t start_ns = entry->name.day * NS_PER_DAY;
    Span days = {start_ns, start_ns + 2 * NS_PER_DAY};
    return spans_overlap(entry->summary.kind == STRETCH_SOUND ? entry->summary.span : days, span);
}

static int forget_damaged(HistoryWriter *writer, Span span, Span *erased, Error *error)
{
    for (size_t i = writer->inventory.entries.count; i-- > 0;) {
        InventoryEntry *entry = &writer->inventory.entries.items[i];
        if (entry->summary.kind != STRETCH_DAMAGED || !may_hold(entry, span))
            continue;
        uint64_t start_ns = entry->name.day * NS_PER_DAY;
        *erased = span_hull(*erased, (Span){start_ns, start_ns + NS_PER_DAY});
        TRY(writer_delete_file(writer, entry, error));
    }
    return 0;
}

static int refuse_foreign(const HistoryWriter *writer, Span span, Error *error)
{
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_FOREIGN && may_hold(entry, span))
            return ERROR(error, -EPROTONOSUPPORT,
                         "%s is from a newer release of perfsnap, or another user's, so nothing in "
                         "it was erased; upgrade, or delete that file",
                         layout_path(writer->folder, &entry->name, "").text);
    VEC_FOREACH (host, &writer->inventory.closed_hosts)
        return ERROR(error, host->failure, "cannot read %s, so nothing in it was erased: %m",
                     layout_host_path(writer->folder, host->name.host).text);
    return 0;
}

int history_forget(HistoryWriter *writer, Span span, Span *erased, Error *error)
{
    TRY(writer_scan(writer, error));
    TRY(writer_read_unread(writer, error));
    AUTO_VEC VEC(StretchName) names = {0};
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_SOUND && may_hold(entry, span))
            TRY(VEC_PUSH(&names, entry->name));

    *erased = (Span){0};
    VEC_FOREACH (name, &names)
        TRY(forget_stretch(writer, *name, span, erased, error));
    TRY(forget_damaged(writer, span, erased, error));
    TRY(maintain_sums(writer, error));
    return refuse_foreign(writer, span, error);
}

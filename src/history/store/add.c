/* How a window enters a history, once. */
#include "common/spool/snapshot-name.h"
#include "history/encoding/blob.h"
#include "history/store/sampled.h"
#include "history/store/writer-state.h"
#include "history/store/writer.h"

/* A window that ended this near to now was recorded last, whatever the clock said before. */
#define LIVE_WITHIN_NS (300 * NS_PER_S)

/* A window on its way in. */
typedef struct Arrival {
    StretchName name;
    StoredWindow window;
    U64Vec pairs; /* the bits that each pair of boot and event sets in `window.sampled` */
} Arrival;

static void arrival_deinit(Arrival *arrival)
{
    VEC_DEINIT(&arrival->pairs);
}

static int add_pairs(Arrival *arrival, const Profile *profile, uint32_t source)
{
    for (uint32_t event = 0; event < profile->events.count; event++) {
        uint64_t bits = sampled_pair_bits(profile, source, event);
        arrival->window.sampled |= bits;
        if (bits != 0)
            TRY(VEC_PUSH(&arrival->pairs, bits));
    }
    return 0;
}

static int describe(const Buffer *columns, Arrival *arrival, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(blob_check(columns, &profile, error));
    if (profile.sources.count == 0 || profile.end_ns < profile.start_ns ||
        profile.end_ns > INT64_MAX)
        return ERROR(error, -EINVAL, "it does not say when and where it was recorded");
    StringId host = profile.sources.items[0].host;
    for (uint32_t source = 0; source < profile.sources.count; source++) {
        if (profile.sources.items[source].host != host)
            return ERROR(error, -EINVAL, "it holds several hosts; import their snapshots instead");
        if (profile.sources.items[source].step_seconds > 0)
            return ERROR(
                error, -EINVAL,
                "it holds steps of a history, which cannot enter another; copy that history's files instead");
        TRY(add_pairs(arrival, &profile, source));
    }
    arrival->window.span = (Span){profile.start_ns, profile.end_ns};
    arrival->window.fingerprint = profile_fingerprint(&profile);
    return stretch_name_of(profile_text(&profile, host), profile.start_ns, &arrival->name, error);
}

static bool may_share_samples(const Arrival *arrival, const StoredWindow *other)
{
    if (!spans_overlap(arrival->window.span, other->span) ||
        (arrival->window.is_recorded && other->is_recorded))
        return false;
    VEC_FOREACH (bits, &arrival->pairs)
        if ((other->sampled & *bits) == *bits)
            return true;
    return false;
}

static int refuse_overlap(const Arrival *arrival, const Stretch *stretch, Error *error)
{
    VEC_FOREACH (other, &stretch->contents.windows)
        if (may_share_samples(arrival, other))
            return ERROR(error, -EEXIST,
                         "it overlaps another profile of the same boot and event in %s, so its "
                         "samples might count twice; import the snapshots, not an export of them",
                         stretch->path.text);
    return 0;
}

static int refuse_overlap_on_other_days(HistoryWriter *writer, const Arrival *arrival, Error *error)
{
    AUTO_VEC U64Vec days = {0};
    VEC_FOREACH (entry, &writer->inventory.entries)
        if (entry->summary.kind == STRETCH_SOUND && entry->name.day != arrival->name.day &&
            spans_overlap(entry->summary.span, arrival->window.span) &&
            text_equal(entry->name.host, arrival->name.host))
            TRY(VEC_PUSH(&days, entry->name.day));
    StretchName name = arrival->name;
    VEC_FOREACH (day, &days) {
        name.day = *day;
        if (TRY(writer_read_if_present(writer, name, error)))
            TRY(refuse_overlap(arrival, &writer->stretch, error));
    }
    return 0;
}

static bool has_entered(const Contents *contents, const StoredWindow *window)
{
    VEC_FOREACH (other, &contents->windows)
        if (other->fingerprint == window->fingerprint &&
            other->span.start_ns == window->span.start_ns)
            return true;
    return false;
}

static int store(HistoryWriter *writer, const Arrival *arrival, const Buffer *columns, Error *error)
{
    if (TRY(writer_read_if_present(writer, arrival->name, error))) {
        if (has_entered(&writer->stretch.contents, &arrival->window))
            return 0;
        TRY(refuse_overlap(arrival, &writer->stretch, error));
    }
    TRY(refuse_overlap_on_other_days(writer, arrival, error));
    if (!TRY(writer_read_if_present(writer, arrival->name, error)))
        TRY(writer_create_stretch(writer, arrival->name, error));
    TRY(layout_mark_if_long(writer->folder, &arrival->name, arrival->window.span.end_ns, error));
    int r = stretch_add(&writer->stretch, arrival->window, columns, error);
    TRY(writer_note_result(writer, arrival->name, r, error));
    return 1;
}

static void note_arrival(Inventory *inventory, const Arrival *arrival)
{
    VEC_FOREACH (entry, &inventory->entries)
        if (text_equal(entry->name.host, arrival->name.host))
            entry->summary.is_filling = entry->name.day == arrival->name.day;
    uint64_t now_ns = realtime_ns(), end_ns = arrival->window.span.end_ns;
    if (MAX(now_ns, end_ns) - MIN(now_ns, end_ns) < LIVE_WITHIN_NS)
        inventory_rank_newest(inventory, &arrival->name);
    inventory->progress.windows_since_verifying++;
}

static int add(HistoryWriter *writer, const Buffer *columns, bool is_recorded, Error *error)
{
    CLEANUP(arrival_deinit) Arrival arrival = {.window.is_recorded = is_recorded};
    TRY(describe(columns, &arrival, error));
    TRY(writer_read_unread(writer, error));
    int r = store(writer, &arrival, columns, error);
    if (is_gone(r))
        r = store(writer, &arrival, columns, error);
    if (r > 0)
        note_arrival(&writer->inventory, &arrival);
    return r;
}

int history_add(HistoryWriter *writer, const Buffer *columns, Error *error)
{
    return add(writer, columns, false, error);
}

int history_add_recorded(HistoryWriter *writer, const Buffer *columns, Error *error)
{
    return add(writer, columns, true, error);
}

static bool is_named(const StretchName *name, const char *host)
{
    return text_equal(name->host, host) || text_equal(snapshot_host_of(name->host).text, host);
}

static int count_with_seconds(const Contents *contents, Span span)
{
    int count = 0;
    uint64_t start_s = span.start_ns / NS_PER_S;
    for (size_t i = contents_seek(contents, start_s * NS_PER_S); i < contents->windows.count; i++) {
        Span other = contents->windows.items[i].span;
        if (other.start_ns / NS_PER_S != start_s)
            break;
        count += other.end_ns / NS_PER_S == span.end_ns / NS_PER_S;
    }
    return count;
}

int history_holds(HistoryWriter *writer, const char *host, Span span, Error *error)
{
    VEC_FOREACH (closed, &writer->inventory.closed_hosts)
        if (is_named(&closed->name, host))
            return ERROR(error, closed->failure, "cannot read %s: %m",
                         layout_host_path(writer->folder, closed->name.host).text);
    for (size_t i = 0; i < writer->inventory.entries.count; i++) {
        const InventoryEntry *entry = &writer->inventory.entries.items[i];
        Span all = entry->summary.span;
        if (entry->summary.kind == STRETCH_AGED_OUT) {
            if (span.start_ns / NS_PER_S >= all.start_ns / NS_PER_S && span.end_ns <= all.end_ns &&
                is_named(&entry->name, host))
                return INT_MAX;
        } else if (entry->name.day == span.start_ns / NS_PER_DAY && is_named(&entry->name, host) &&
                   TRY(writer_read_if_present(writer, entry->name, error))) {
            int count = count_with_seconds(&writer->stretch.contents, span);
            if (count > 0)
                return count;
        }
    }
    return 0;
}

int history_holds_header(HistoryWriter *writer, const Profile *header, Error *error)
{
    if (header->sources.count != 1 || !header->sources.items[0].boot_id)
        return 0;
    StretchName name;
    TRY(stretch_name_of(profile_text(header, header->sources.items[0].host), header->start_ns,
                        &name, error));
    if (!TRY(writer_read_if_present(writer, name, error)))
        return 0;
    VEC_FOREACH (window, &writer->stretch.contents.windows)
        if (window->span.start_ns == header->start_ns && window->span.end_ns == header->end_ns &&
            window->sampled == sampled_bits(header))
            return 1;
    return 0;
}

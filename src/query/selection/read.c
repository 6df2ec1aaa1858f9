#include "query/selection/read.h"

#include "common/base/map.h"
#include "common/profile/merge.h"
#include "export/xml/reader.h"
#include "query/selection/filter.h"
#include "query/selection/prefetch.h"

enum { NAMES_SHOWN = 8 };

typedef struct SelectionReader {
    const Selection *asked;
    Selection selection; /* a shallow copy, whose `events` becomes `chosen_event` */
    ReadObserver *observer;
    ProfileHandler *handler;
    void *context;
    Coverage *coverage;
    bool has_match;
    Map fingerprints;
    TextList chosen_event;
    Coverage existing; /* of all that was met, to explain an empty selection */
} SelectionReader;

static void reader_deinit(SelectionReader *reader)
{
    map_deinit(&reader->fingerprints);
    text_list_deinit(&reader->chosen_event);
    coverage_deinit(&reader->existing);
}

static int note_other_events(SelectionReader *reader, const Profile *profile)
{
    VEC_FOREACH (event, &profile->events) {
        const char *name = profile_text(profile, event->name);
        bool chosen =
            reader->chosen_event.count > 0 && text_equal(name, *reader->chosen_event.items);
        if (!chosen && match_event(reader->asked, profile, event))
            TRY(text_list_intern(&reader->coverage->other_events, name));
    }
    return 0;
}

/* The first file that is selected chooses the event for all that follow. */
static int choose_event(SelectionReader *reader, const Profile *profile)
{
    if (reader->chosen_event.count > 0 || profile->events.count == 0)
        return 0;
    const char *name = profile_text(profile, profile->events.items[0].name);
    TRY(text_list_add(&reader->chosen_event, name));
    reader->selection.events = reader->chosen_event;

    TextList *others = &reader->coverage->other_events;
    size_t position = TRY(text_list_intern(others, name));
    free(others->items[position]);
    others->items[position] = others->items[--others->count];
    return 0;
}

static void count_time_outside(SelectionReader *reader, const Profile *profile)
{
    uint64_t start_ns = MAX(profile->start_ns, reader->asked->since_ns);
    uint64_t end_ns = MIN(profile->end_ns, reader->asked->until_ns ?: UINT64_MAX);
    uint64_t whole_ns = profile->end_ns - profile->start_ns;
    if (start_ns < end_ns)
        reader->coverage->cut_ns += whole_ns - (end_ns - start_ns);
    else
        reader->coverage->outside_ns += whole_ns;
}

static int handle_profile(SelectionReader *reader, const char *path, Profile *profile)
{
    uint64_t identity = profile_fingerprint(profile);
    if (map_get(&reader->fingerprints, identity))
        return 0;
    TRY(map_put(&reader->fingerprints, identity, reader));
    if (!reader->has_match)
        TRY(coverage_add(&reader->existing, profile));
    if (reader->asked->one_event)
        TRY(note_other_events(reader, profile));
    TRY(unmatched_try(&reader->coverage->unmatched, profile));
    count_time_outside(reader, profile);

    FilterCounts counts = {0};
    int result = TRY(filter_apply(&reader->selection, profile, &counts));
    /* Time without the event is a pause to those who count samples, and nothing to a file list. */
    bool lists_files = reader->asked->metadata_only || reader->asked->whole_files;
    if (result == FILTER_NOTHING || (result == FILTER_NO_EVENT && lists_files))
        return 0;
    reader->has_match |= result == FILTER_SELECTED;
    if (reader->asked->one_event)
        TRY(choose_event(reader, profile));
    reader->coverage->estimated += counts.estimated;
    reader->coverage->idle += counts.idle;
    TRY(coverage_add(reader->coverage, profile));
    return reader->handler(reader->context, path, profile);
}

static int skip_file(SelectionReader *reader, const SnapshotFile *file, const ParsedFile *parsed,
                     Error *error)
{
    if (parsed->status == -ENOMEM)
        return ERROR(error, -ENOMEM, "cannot read %s: %m", file->path);
    if (parsed->status == -ENOENT && file->in_folder)
        return 0;
    reader->observer->skipped(reader->observer, file->path, parsed->status, &parsed->error);
    return text_list_add(&reader->coverage->damaged, file->path);
}

static void list_names(const char *title, const TextList *names, Buffer *out)
{
    for (size_t i = 0; i < MIN(names->count, (size_t)NAMES_SHOWN); i++)
        buffer_printf(out, "%s%s", i == 0 ? title : ", ", names->items[i]);
    if (names->count > NAMES_SHOWN)
        buffer_printf(out, " and %zu more", names->count - NAMES_SHOWN);
}

static int explain_no_match(SelectionReader *reader, const FileList *list, Error *error)
{
    SpanList *spans = &reader->existing.spans;
    VEC_FOREACH (span, &list->outside)
        TRY(span_list_add(spans, *span));
    if (spans->count == 0)
        return ERROR(error, -ENODATA, "there is no %ssnapshot in %s",
                     reader->coverage->damaged.count > 0 ? "readable " : "",
                     buffer_text(&list->searched));

    CLEANUP(buffer_deinit) Buffer existing = {0};
    span_list_describe(spans, &existing);
    if (reader->selection.hosts.count > 0)
        list_names(". Hosts: ", &reader->existing.hosts, &existing);
    if (reader->selection.events.count > 0)
        list_names(". Events: ", &reader->existing.events, &existing);
    TRY(buffer_status(&existing));
    return ERROR(error, -ENODATA, "no snapshot matches the selection; those in %s cover %s",
                 buffer_text(&list->searched), existing.data);
}

static int read_files(SelectionReader *reader, const FileList *list, Error *error)
{
    SnapshotParser *parser = reader->selection.metadata_only ? xml_read_header : xml_read;
    CLEANUP(prefetch_freep) Prefetch *prefetch = NULL;
    TRY(prefetch_new(list, parser, &prefetch));
    for (size_t i = 0; i < list->files.count; i++) {
        const SnapshotFile *file = &list->files.items[i];
        reader->observer->progress(reader->observer, i, list->files.count);
        ParsedFile *parsed = prefetch_next(prefetch);
        TRY(parsed->status < 0 ? skip_file(reader, file, parsed, error)
                               : handle_profile(reader, file->path, &parsed->profile));
    }
    return 0;
}

int selection_read(const Selection *selection, ReadObserver *observer, ProfileHandler *handler,
                   void *context, Coverage *coverage, Error *error)
{
    CLEANUP(file_list_deinit) FileList list = {0};
    TRY(file_list_find(selection, observer, &list, error));
    TRY(text_list_add_all(&coverage->damaged, &list.unreadable));
    TRY(unmatched_begin(&coverage->unmatched, selection));
    coverage->outside_ns += span_list_duration_ns(&list.outside);

    CLEANUP(reader_deinit)
    SelectionReader reader = {selection, *selection, observer,
                              handler,   context,    .coverage = coverage};
    int r = read_files(&reader, &list, error);
    observer->progress(observer, list.files.count, list.files.count);
    return r < 0 || reader.has_match ? r : explain_no_match(&reader, &list, error);
}

static int merge_file(void *context, UNUSED const char *path, Profile *profile)
{
    return merge_add(context, profile);
}

int selection_load(const Selection *selection, ReadObserver *observer, Profile *profile,
                   Coverage *coverage, Error *error)
{
    CLEANUP(merge_deinit) Merge merge = {.profile = profile};
    return selection_read(selection, observer, merge_file, &merge, coverage, error);
}

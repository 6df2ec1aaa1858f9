/* selection_visit() and selection_load(): from paths to the selected samples, file by file. */
#include "cli/output/progress.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "export/xml/reader.h"
#include "query/selection/filter.h"
#include "query/selection/match.h"
#include "query/selection/merge.h"
#include "query/selection/prefetch.h"

enum { NAMES_SHOWN = 8 };

typedef struct Visit {
    Selection selection; /* borrows its lists; `events` narrows to `chosen_event` */
    SelectionVisitor *visitor;
    void *context;
    Coverage *coverage;
    Progress progress;
    Map fingerprints;
    TextList chosen_event;
    Coverage existing; /* of all that was met, to explain an empty selection */
} Visit;

static void visit_deinit(Visit *visit)
{
    progress_clear(&visit->progress);
    map_deinit(&visit->fingerprints);
    text_list_deinit(&visit->chosen_event);
    coverage_deinit(&visit->existing);
}

static uint64_t hash_text(const Profile *profile, StringId id)
{
    const char *text = profile_text(profile, id);
    return hash_bytes(text, strlen(text));
}

/* The same for every copy of a snapshot, however it was packed, laid out or named later. */
static uint64_t fingerprint(const Profile *profile)
{
    uint64_t hash = 0;
    VEC_FOREACH (source, &profile->sources) {
        hash = hash_pair(hash_pair(hash, source->start_ns), source->end_ns);
        hash = hash_pair(hash, hash_text(profile, source->host));
        hash = hash_pair(hash, hash_text(profile, source->machine_id));
        hash = hash_pair(hash, hash_text(profile, source->boot_id));
    }
    VEC_FOREACH (event, &profile->events)
        hash = hash_pair(hash, hash_text(profile, event->name));
    VEC_FOREACH (cpu, &profile->cpus)
        hash = hash_pair(hash, cpu->samples);
    VEC_FOREACH (process, &profile->processes)
        hash += hash_pair(1, process->pid);
    VEC_FOREACH (label, &profile->labels)
        hash += hash_pair(hash_text(profile, label->key), hash_text(profile, label->value));
    VEC_FOREACH (entry, &profile->entries)
        hash += entry->count.weight;
    return hash;
}

static int note_other_events(Visit *visit, const Selection *asked, const Profile *profile)
{
    VEC_FOREACH (event, &profile->events) {
        const char *name = profile_text(profile, event->name);
        bool chosen = visit->chosen_event.count > 0 && text_equal(name, *visit->chosen_event.items);
        if (!chosen && match_event(asked, name))
            TRY(text_list_intern(&visit->coverage->other_events, name));
    }
    return 0;
}

/* The first file that is selected settles the event for all that follow. */
static int settle_event(Visit *visit, const Profile *profile)
{
    if (visit->chosen_event.count > 0 || profile->events.count == 0)
        return 0;
    const char *name = profile_text(profile, profile->events.items[0].name);
    TRY(text_list_add(&visit->chosen_event, name));
    visit->selection.events = visit->chosen_event;

    TextList *others = &visit->coverage->other_events;
    size_t position = TRY(text_list_intern(others, name));
    free(others->items[position]);
    others->items[position] = others->items[--others->count];
    return 0;
}

static int visit_profile(Visit *visit, const Selection *asked, const char *path, Profile *profile,
                         Error *error)
{
    uint64_t identity = fingerprint(profile);
    if (map_get(&visit->fingerprints, identity))
        return 0;
    TRY(map_put(&visit->fingerprints, identity, visit));
    if (visit->coverage->files == 0)
        TRY(coverage_add(&visit->existing, profile));
    if (asked->one_event)
        TRY(note_other_events(visit, asked, profile));

    FilterCounts counts = {0};
    if (TRY(filter_apply(&visit->selection, profile, &counts)) == 0)
        return 0;
    if (asked->one_event)
        TRY(settle_event(visit, profile));
    visit->coverage->estimated += counts.estimated;
    visit->coverage->idle += counts.idle;
    TRY(coverage_add(visit->coverage, profile));
    return visit->visitor(visit->context, path, profile, error);
}

static int skip_file(Visit *visit, const SnapshotFile *file, const Fetched *fetched, Error *error)
{
    if (fetched->status == -ENOMEM)
        return ERROR(error, -ENOMEM, "cannot read %s: %m", file->path);
    if (fetched->status == -ENOENT && file->in_folder)
        return 0;
    progress_clear(&visit->progress);
    log_error(fetched->status, "skipped %s: %s", file->path,
              error_text(&fetched->error, fetched->status));
    return text_list_add(&visit->coverage->damaged, file->path);
}

static void list_names(const char *title, const TextList *names, Buffer *out)
{
    for (size_t i = 0; i < MIN(names->count, (size_t)NAMES_SHOWN); i++)
        buffer_printf(out, "%s%s", i == 0 ? title : ", ", names->items[i]);
    if (names->count > NAMES_SHOWN)
        buffer_printf(out, " and %zu more", names->count - NAMES_SHOWN);
}

static int explain_nothing(Visit *visit, const Inventory *inventory, Error *error)
{
    SpanList *spans = &visit->existing.spans;
    VEC_FOREACH (span, &inventory->passed_over)
        TRY(span_list_add(spans, *span));
    if (spans->count == 0)
        return ERROR(error, -ENODATA, "there is no %ssnapshot in %s",
                     visit->coverage->damaged.count > 0 ? "readable " : "",
                     buffer_text(&inventory->searched));

    CLEANUP(buffer_deinit) Buffer existing = {0};
    span_list_describe(spans, &existing);
    if (visit->selection.hosts.count > 0)
        list_names(". Hosts: ", &visit->existing.hosts, &existing);
    if (visit->selection.events.count > 0)
        list_names(". Events: ", &visit->existing.events, &existing);
    TRY(buffer_status(&existing));
    return ERROR(error, -ENODATA, "no snapshot matches the selection; those in %s cover %s",
                 buffer_text(&inventory->searched), existing.data);
}

static int visit_all(const Selection *selection, SnapshotReader *reader, Visit *visit, Error *error)
{
    CLEANUP(inventory_deinit) Inventory inventory = {0};
    TRY(inventory_take(selection, &inventory, error));
    TRY(text_list_add_all(&visit->coverage->damaged, &inventory.unreadable));
    CLEANUP(prefetch_freep) Prefetch *prefetch = NULL;
    TRY(prefetch_new(&inventory, reader, &prefetch));

    size_t files_before = visit->coverage->files;
    visit->selection = *selection;
    visit->progress = progress_start();
    VEC_FOREACH (file, &inventory.files) {
        size_t done = (size_t)(file - inventory.files.items);
        progress_update(&visit->progress, "Reading snapshots: %zu of %zu (%zu%%)", done,
                        inventory.files.count, 100 * done / inventory.files.count);
        Fetched *fetched = prefetch_next(prefetch);
        TRY(fetched->status < 0
                ? skip_file(visit, file, fetched, error)
                : visit_profile(visit, selection, file->path, &fetched->profile, error));
    }
    return visit->coverage->files > files_before ? 0 : explain_nothing(visit, &inventory, error);
}

int selection_visit(const Selection *selection, SelectionVisitor *visitor, void *context,
                    Coverage *coverage, Error *error)
{
    CLEANUP(visit_deinit)
    Visit visit = {.visitor = visitor, .context = context, .coverage = coverage};
    return visit_all(selection, xml_read, &visit, error);
}

int selection_visit_headings(const Selection *selection, SelectionVisitor *visitor, void *context,
                             Coverage *coverage, Error *error)
{
    CLEANUP(visit_deinit)
    Visit visit = {.visitor = visitor, .context = context, .coverage = coverage};
    return visit_all(selection, xml_read_heading, &visit, error);
}

static int merge_file(void *context, UNUSED const char *path, Profile *profile, UNUSED Error *error)
{
    return merge_add(context, profile);
}

int selection_load(const Selection *selection, Profile *profile, Coverage *coverage, Error *error)
{
    CLEANUP(merge_deinit) Merge merge = {.profile = profile};
    return selection_visit(selection, merge_file, &merge, coverage, error);
}

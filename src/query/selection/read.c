#include "query/selection/read.h"

#include "common/base/clock.h"
#include "common/profile/merge.h"
#include "export/formats/display-name.h"
#include "query/selection/filter.h"
#include "query/selection/foreign.h"
#include "query/selection/plan.h"
#include "query/selection/prefetch.h"
#include "query/selection/wrong-folder.h"

enum { NAMES_SHOWN = 8 };

typedef struct SelectionReader {
    const Selection *asked;
    Selection selection; /* a shallow copy, whose `events` becomes `chosen_event` */
    ReadObserver *observer;
    ProfileHandler *handler;
    void *context;
    Coverage *coverage;
    bool has_match;
    bool lacks_event; /* some selected source did not sample it */
    Plan plan;
    TextList chosen_event;
    Coverage existing; /* of all that was met, to explain an empty selection */
} SelectionReader;

static void reader_deinit(SelectionReader *reader)
{
    plan_deinit(&reader->plan);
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
    reader->selection.event_is_clock = event_counts_time(profile, profile->events.items);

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

static int note_merged_threads(SelectionReader *reader, const Profile *profile)
{
    const Selection *asked = reader->asked;
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const Source *source = &profile->sources.items[i];
        Span span = {MAX(source->start_ns, asked->since_ns),
                     MIN(source->end_ns, asked->until_ns ?: UINT64_MAX)};
        if (span.start_ns < span.end_ns && selection_lacks_threads(asked, source) &&
            match_source(asked, profile, i))
            TRY(span_list_add(&reader->coverage->without_threads, span));
    }
    return 0;
}

static int count_input(SelectionReader *reader, const Input *input, const Profile *profile,
                       const FilterCounts *counts)
{
    Coverage *coverage = reader->coverage;
    size_t windows = plan_count_windows(input, profile);
    coverage->files += windows;
    coverage->summed_step_seconds = MAX(coverage->summed_step_seconds, input->summed_step_seconds);
    coverage->under_way |= input->kind == INPUT_SPOOL;
    if (input->kind == INPUT_PART && reader->asked->needs == NEEDS_CODE)
        coverage->without_code += windows;
    coverage->estimated += counts->estimated;
    coverage->estimated_in_steps += counts->estimated_in_steps;
    coverage->undecided += counts->undecided;
    coverage->idle += counts->idle;
    coverage->idle_weight += (double)counts->idle_weight;
    return coverage_add(coverage, profile);
}

/* A spool's last seconds would read low while some of their samples wait to be unwound. */
static Selection selection_for(const SelectionReader *reader, const Input *input,
                               const Profile *profile)
{
    Selection selection = reader->selection;
    if (input->kind == INPUT_SPOOL && input->complete_ns < profile->end_ns)
        selection.until_ns =
            MIN(selection.until_ns ?: UINT64_MAX, input->complete_ns / NS_PER_S * NS_PER_S);
    return selection;
}

/* No one profile passes the limit, so a total cannot wrap around before it is refused. */
static int check_total(const Coverage *coverage, Error *error)
{
    if (count_estimate(coverage->total) < (double)INT64_MAX)
        return 0;
    if (lacks_is_foreign(coverage->lacks))
        return ERROR(error, -EOVERFLOW, "the files' counts add up to more than the limit of 2^63");
    if (coverage->kind != SAMPLE_WAITING)
        return 0;
    return ERROR(error, -EOVERFLOW,
                 "the selected waits add up to more than the limit of 292 years; choose a shorter "
                 "span or fewer processes, or leave out --idle");
}

static int admit_foreign(SelectionReader *reader, const Input *input, Profile *profile,
                         Error *error)
{
    const Selection *selection = &reader->selection;
    const char *name = text_equal(input->path, "-") ? "standard input" : input->path;
    TRY(foreign_match_clock(selection, profile));
    TRY(foreign_check_lacks(selection, name, profile, error));
    return foreign_check_event(selection, reader->coverage, name, profile, error);
}

static int handle_profile(SelectionReader *reader, const Input *input, Profile *profile)
{
    if (input->kind == INPUT_FILE && TRY(plan_is_repeat(&reader->plan, profile)))
        return 0;
    if (!reader->has_match)
        TRY(coverage_add(&reader->existing, profile));
    if (reader->asked->one_event)
        TRY(note_other_events(reader, profile));
    TRY(unmatched_try(&reader->coverage->unmatched, profile));
    count_time_outside(reader, profile);
    TRY(note_merged_threads(reader, profile));

    FilterCounts counts = {0};
    Selection selection = selection_for(reader, input, profile);
    int result = TRY(filter_apply(&selection, profile, &counts));
    reader->lacks_event |= result == FILTER_NO_EVENT;
    /* Time without the event is a pause to those who count samples, and nothing to a file list. */
    bool lists_files = reader->asked->metadata_only || reader->asked->whole_files;
    if (result == FILTER_NOTHING || (result == FILTER_NO_EVENT && lists_files))
        return 0;
    reader->has_match |= result == FILTER_SELECTED;
    if (reader->asked->one_event)
        TRY(choose_event(reader, profile));
    TRY(count_input(reader, input, profile, &counts));
    return reader->handler(reader->context, input->path, profile);
}

static int skip_input(SelectionReader *reader, const Input *input, const Loaded *loaded,
                      Error *error)
{
    if (loaded->status == -ENOMEM)
        return ERROR(error, -ENOMEM, "cannot read %s: %m", input->path);
    bool is_pruned = loaded->status == -ENOENT && input->kind == INPUT_FILE &&
                     reader->plan.list.files.items[input->position].in_folder;
    if ((loaded->status == -ESTALE && input->kind == INPUT_PART) ||
        (is_pruned && input->replaces_part && !input->substitute))
        return ERROR(error, -ERESTART, "%s changed while it was read", input->path);
    if (is_pruned)
        return 0;
    TextList *damaged = &reader->coverage->damaged;
    size_t known = damaged->count;
    if ((size_t)TRY(text_list_intern(damaged, input->path)) == known)
        reader->observer->skipped(reader->observer, input->path, loaded->status, &loaded->error);
    return 0;
}

static void loaded_deinit(Loaded *loaded)
{
    profile_deinit(&loaded->profile);
}

/* Handles an input that is loaded, or else what stands in for it. */
static int take_input(SelectionReader *reader, const Input *input, Loaded *loaded, Error *error)
{
    if (loaded->status >= 0) {
        TRY(admit_foreign(reader, input, &loaded->profile, error));
        TRY(handle_profile(reader, input, &loaded->profile));
        return check_total(reader->coverage, error);
    }
    TRY(skip_input(reader, input, loaded, error));
    AUTO_VEC InputList substitutes = {0};
    TRY(plan_substitute(&reader->plan, input, &substitutes));
    VEC_FOREACH (substitute, &substitutes) {
        CLEANUP(loaded_deinit) Loaded other = {0};
        other.status = plan_load(&reader->plan, substitute, &other.profile, &other.error);
        TRY(take_input(reader, substitute, &other, error));
    }
    return 0;
}

static void list_names(const char *title, const TextList *names, Buffer *out)
{
    for (size_t i = 0; i < MIN(names->count, (size_t)NAMES_SHOWN); i++)
        buffer_printf(out, "%s%s", i == 0 ? title : ", ", names->items[i]);
    if (names->count > NAMES_SHOWN)
        buffer_printf(out, " and %zu more", names->count - NAMES_SHOWN);
}

/* A file that is named may be in any format, while a folder is searched for snapshots alone. */
static const char *noun_for_files(const Plan *plan)
{
    VEC_FOREACH (file, &plan->list.files)
        if (!file->in_folder && !plan->selection->files_only)
            return "profile";
    return "snapshot";
}

static const char *advice_for_no_files(const SelectionReader *reader)
{
    const Selection *asked = reader->asked;
    if (asked->files_only || reader->plan.list.files.count > 0)
        return "";
    if (asked->paths.count > 0)
        return "; name each profile of another program by itself";
    return selection_is_of_daemon(asked)
               ? "; if perfsnapd has just started, ask again in a few seconds"
               : "";
}

static int explain_no_match(SelectionReader *reader, Error *error)
{
    if (reader->coverage->without_threads.count > 0)
        return ERROR(
            error, -ENODATA,
            "no part of the selection still has threads; try --pid or --comm, or a later span");
    if (reader->lacks_event && reader->asked->kind == SAMPLE_WAITING)
        return ERROR(error, -ENODATA,
                     "waiting was not sampled in the selection: it was recorded without --waiting, "
                     "with WaitingFrequency=0, in a pause or by an older release");
    const FileList *list = &reader->plan.list;
    if (lacks_is_foreign(reader->existing.lacks))
        return ERROR(error, -ENODATA, "no sample in %s has the selected host and labels",
                     buffer_text(&list->searched));
    SpanList *spans = &reader->existing.spans;
    TRY(plan_add_other_spans(&reader->plan, spans));
    VEC_FOREACH (host, &list->other_hosts)
        TRY(text_list_intern(&reader->existing.hosts, *host));
    if (spans->count == 0 && reader->coverage->damaged.count == 0)
        TRY(wrong_folder_explain(reader->asked, error));
    if (spans->count == 0)
        return ERROR(error, -ENODATA, "there is no %s%s in %s%s",
                     reader->coverage->damaged.count > 0 ? "readable " : "",
                     noun_for_files(&reader->plan), buffer_text(&list->searched),
                     advice_for_no_files(reader));

    CLEANUP(buffer_deinit) Buffer existing = {0};
    span_list_describe(spans, &existing);
    if (reader->selection.hosts.count > 0)
        list_names(". Hosts: ", &reader->existing.hosts, &existing);
    if (reader->selection.events.count > 0) {
        list_names(". Events: ", &reader->existing.events, &existing);
        if (reader->lacks_event)
            list_names(", but not ", &reader->selection.events, &existing);
    }
    TRY(buffer_status(&existing));
    bool has_both = reader->plan.history && selection_is_of_daemon(reader->asked);
    return ERROR(error, -ENODATA, "no snapshot matches the selection; those in %s%s cover %s",
                 buffer_text(&list->searched), has_both ? " and the history" : "", existing.data);
}

static int load_input(const void *context, size_t position, Profile *profile, Error *error)
{
    const Plan *plan = context;
    return plan_load(plan, &plan->inputs.items[position], profile, error);
}

static int read_inputs(SelectionReader *reader, Error *error)
{
    const InputList *inputs = &reader->plan.inputs;
    CLEANUP(prefetch_freep) Prefetch *prefetch = NULL;
    TRY(prefetch_new(inputs->count, load_input, &reader->plan, &prefetch));
    for (size_t i = 0; i < inputs->count; i++) {
        reader->observer->progress(reader->observer, i, inputs->count);
        TRY(take_input(reader, &inputs->items[i], prefetch_next(prefetch), error));
    }
    return 0;
}

/* A question that has read a pipe cannot start again. */
static int restart_or_refuse(const FileList *list, Error *error)
{
    VEC_FOREACH (file, &list->files)
        if (file->is_stream)
            return ERROR(error, -ESTALE,
                         "the history changed while it was read, and %s cannot be read twice; "
                         "try again",
                         file->path);
    return -ERESTART;
}

int selection_read(const Selection *selection, ReadObserver *observer, ProfileHandler *handler,
                   void *context, Coverage *coverage, Error *error)
{
    CLEANUP(reader_deinit)
    SelectionReader reader = {selection, *selection, observer,
                              handler,   context,    .coverage = coverage};
    const Plan *plan = &reader.plan;
    coverage->kind = reader.existing.kind = selection->kind;
    TRY(plan_make(selection, observer, &reader.plan, error));
    TRY(text_list_add_all(&coverage->damaged, &plan->damaged));
    TRY(unmatched_begin(&coverage->unmatched, selection));
    TRY(unmatched_offer_hosts(&coverage->unmatched, &plan->list.other_hosts));
    coverage->outside_ns += span_list_duration_ns(&plan->list.outside);

    int r = read_inputs(&reader, error);
    observer->progress(observer, plan->inputs.count, plan->inputs.count);
    if (r == -ERESTART) {
        unmatched_deinit(&coverage->unmatched); /* what was not read may have matched */
        return restart_or_refuse(&plan->list, error);
    }
    return r < 0 || reader.has_match ? r : explain_no_match(&reader, error);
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

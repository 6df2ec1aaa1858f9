#include "query/selection/plan.h"

#include "common/base/clock.h"
#include "common/base/sort.h"
#include "export/readers/detect.h"
#include "export/xml/reader.h"
#include "history/store/sampled.h"
#include "query/selection/foreign.h"

enum {
    /* The daemon prunes its oldest snapshots, so those are opened before the plan is final. */
    OPEN_FILES_MAX = 64,
    ATTEMPTS_MAX = 4, /* after these, the reading meets the snapshot that was pruned */
};

typedef struct Planner {
    Plan *plan;
    ReadObserver *observer;
    VEC(bool) taken; /* by file: it is an input, or a part stands for it */
    int status;      /* of the history's callbacks */
} Planner;

static void planner_deinit(Planner *planner)
{
    VEC_DEINIT(&planner->taken);
}

void plan_deinit(Plan *plan)
{
    VEC_FOREACH (input, &plan->inputs)
        closep(&input->fd);
    VEC_DEINIT(&plan->inputs);
    file_list_deinit(&plan->list);
    history_reader_freep(&plan->history);
    history_reader_freep(&plan->under_sums);
    text_list_deinit(&plan->damaged);
    map_deinit(&plan->counted);
    *plan = (Plan){0};
}

static Span selected_span(const Selection *selection)
{
    return (Span){selection->since_ns, selection->until_ns ?: UINT64_MAX};
}

static size_t part_count(const Plan *plan)
{
    return plan->history ? history_part_count(plan->history) : 0;
}

static bool wants_host(void *context, const char *host)
{
    Planner *planner = context;
    if (match_host(planner->plan->selection, host))
        return true;
    planner->status =
        MIN(planner->status, text_list_intern(&planner->plan->list.other_hosts, host));
    return false;
}

static void skip_stretch(void *context, const char *path, int code, const Error *error)
{
    Planner *planner = context;
    planner->observer->skipped(planner->observer, path, code, error);
    planner->status = MIN(planner->status, text_list_intern(&planner->plan->damaged, path));
}

static uint32_t skipped_kinds(const Selection *selection)
{
    return selection->all_kinds ? selection->unneeded_kinds : ~(UINT32_C(1) << selection->kind);
}

/* The daemon's history may be off, and its snapshots can answer without it. */
static int open_history(Planner *planner, Error *error)
{
    const Selection *selection = planner->plan->selection;
    const char *folder = buffer_text(&selection->history_folder);
    HistoryQuery query = {.span = selected_span(selection),
                          .sums_suffice = selection_sums_suffice(selection),
                          .without_functions = selection->needs == NEEDS_MODULE_SUMS ||
                                               selection->needs == NEEDS_SLOT_SUMS,
                          .smallest_sums = selection->needs == NEEDS_SLOT_SUMS,
                          .skipped_kinds = skipped_kinds(selection),
                          .whole_functions = selection->needs == NEEDS_COMMON_SUMS
                                                 ? &selection->whole_functions
                                                 : NULL,
                          .wants_host = wants_host,
                          .skipped = skip_stretch,
                          .context = planner};
    Error reason = {0};
    int r = *folder ? history_reader_open(folder, &query, &planner->plan->history, &reason) : 0;
    if (r == -ENOMEM || (r < 0 && !selection_is_of_daemon(selection)))
        return ERROR(error, r, "%s", error_text(&reason, r));
    if (r < 0 && r != -ENOENT)
        skip_stretch(planner, folder, r, &reason);
    return planner->status;
}

static SnapshotName name_of_window(const char *host, Span span)
{
    SnapshotName name = {.start_s = span.start_ns / NS_PER_S, .end_s = span.end_ns / NS_PER_S};
    memcpy(name.host, snapshot_host_of(host).text, sizeof(name.host));
    return name;
}

/* Moves `*position` on to the next file of a host that starts in a second, if there is one. */
static bool find_file(const FileList *list, const char *host, uint64_t start_s, size_t *position)
{
    const SnapshotFile *files = list->files.items;
    uint64_t start_ns = start_s * NS_PER_S;
    size_t first = PARTITION_POINT(i, list->files.count, files[i].span.start_ns < start_ns);
    for (*position = MAX(*position, first);
         *position < list->files.count && files[*position].span.start_ns == start_ns; ++*position)
        if (text_equal(files[*position].host, host))
            return true;
    return false;
}

/* The daemon's folder is one machine's. Elsewhere, two machines may have one name. */
static bool is_of_other_machine(const Plan *plan, const SnapshotFile *file,
                                const HistoryWindow *window)
{
    CLEANUP(profile_deinit) Profile header = {0};
    return !selection_is_of_daemon(plan->selection) &&
           snapshot_file_read_header(file, &header) >= 0 &&
           sampled_bits(&header) != window->sampled;
}

/*
 * Appends the files whose names fit one of a part's windows, and returns how many. There are
 * several for copies, and for windows within one second; only their fingerprints tell those apart.
 */
static int find_snapshots(const Plan *plan, const char *host, const HistoryWindow *window,
                          U32Vec *out)
{
    int count = 0;
    for (size_t i = 0; find_file(&plan->list, host, window->span.start_ns / NS_PER_S, &i); i++) {
        const SnapshotFile *file = &plan->list.files.items[i];
        if (file->span.end_ns / NS_PER_S != window->span.end_ns / NS_PER_S ||
            is_of_other_machine(plan, file, window))
            continue;
        TRY(VEC_PUSH(out, (uint32_t)i));
        count++;
    }
    return count;
}

typedef struct PartFiles {
    U32Vec selected; /* those of its windows within the span */
    U32Vec certain;  /* those that are known by their names to be in the part */
    bool complete;   /* each of its windows within the span has one */
} PartFiles;

static void part_files_deinit(PartFiles *files)
{
    VEC_DEINIT(&files->selected);
    VEC_DEINIT(&files->certain);
}

static int find_part_files(const Plan *plan, const HistoryPart *part, PartFiles *files)
{
    SnapshotName name = name_of_window(part->host, part->span);
    files->complete = true;
    for (size_t i = 0; i < part->window_count; i++) {
        const HistoryWindow *window = &part->windows[i];
        size_t first = files->selected.count;
        int count = TRY(find_snapshots(plan, name.host, window, &files->selected));
        if (count == 1)
            TRY(VEC_PUSH(&files->certain, files->selected.items[first]));
        if (spans_overlap(window->span, selected_span(plan->selection)))
            files->complete &= count > 0;
        else
            files->selected.count = first;
    }
    return 0;
}

static const HistoryPart *part_of(const Input *input)
{
    return history_part(input->history, input->position);
}

static int add_part(HistoryReader *history, size_t position, bool has_snapshots, InputList *inputs)
{
    const HistoryPart *part = history_part(history, position);
    return VEC_PUSH(inputs,
                    (Input){INPUT_PART, position, part->span.start_ns / NS_PER_S, part->path, -1,
                            .history = history,
                            .summed_step_seconds = has_snapshots ? 0 : part->summed_step_seconds});
}

static Input input_of_file(const Plan *plan, size_t position)
{
    const SnapshotFile *file = &plan->list.files.items[position];
    return (Input){INPUT_FILE, position, file->span.start_ns / NS_PER_S, file->path, .fd = -1};
}

/* A step cannot give up some of its windows, so snapshots replace all of it or none. */
static int choose_part_or_files(Planner *planner, size_t position)
{
    Plan *plan = planner->plan;
    const HistoryPart *part = history_part(plan->history, position);
    CLEANUP(part_files_deinit) PartFiles files = {0};
    TRY(find_part_files(plan, part, &files));
    VEC_FOREACH (file, &files.certain)
        planner->taken.items[*file] = true;

    Needs needs = plan->selection->needs;
    bool lacks_detail = needs == NEEDS_CODE || (part->step_seconds > 0 && needs != NEEDS_SLOT_SUMS);
    if (!lacks_detail || !files.complete)
        return add_part(plan->history, position, files.complete, &plan->inputs);
    bool has_substitute = part->window_count == 1 && files.selected.count == 1;
    VEC_FOREACH (file, &files.selected) {
        planner->taken.items[*file] = true;
        Input input = input_of_file(plan, *file);
        input.replaces_part = true;
        input.substitute = has_substitute ? position + 1 : 0;
        TRY(VEC_PUSH(&plan->inputs, input));
    }
    return 0;
}

static int note_windows(Plan *plan, size_t position)
{
    const HistoryPart *part = history_part(plan->history, position);
    for (size_t i = 0; i < part->window_count; i++)
        TRY(map_put(&plan->counted, part->windows[i].fingerprint, plan));
    return 0;
}

/* A file that no part claims by its name may still be a copy of one of their windows. */
static int add_other_files(Planner *planner)
{
    Plan *plan = planner->plan;
    size_t chosen = plan->inputs.count;
    uint64_t oldest_ns = UINT64_MAX;
    for (size_t i = 0; i < planner->taken.count; i++) {
        if (planner->taken.items[i])
            continue;
        oldest_ns = MIN(oldest_ns, plan->list.files.items[i].span.start_ns);
        TRY(VEC_PUSH(&plan->inputs, input_of_file(plan, i)));
    }
    for (size_t i = 0; i < chosen; i++) {
        const Input *input = &plan->inputs.items[i];
        if (input->kind == INPUT_PART && part_of(input)->span.end_ns >= oldest_ns)
            TRY(note_windows(plan, input->position));
    }
    return 0;
}

/*
 * Whether the spool's window has meanwhile become a snapshot or entered the history. Only the
 * starts are compared, as the spool may have grown after it was summarized.
 */
static bool is_stored(const Plan *plan, const SpoolSummary *spool)
{
    SnapshotName name = snapshot_name_of(spool);
    for (size_t i = 0; find_file(&plan->list, name.host, name.start_s, &i); i++)
        if (plan->list.files.items[i].sequence == spool->sequence)
            return true;
    for (size_t i = 0; i < part_count(plan); i++) {
        const HistoryPart *part = history_part(plan->history, i);
        for (size_t j = 0; part->span.end_ns >= spool->start_ns && j < part->window_count; j++)
            if (part->windows[j].span.start_ns == spool->start_ns)
                return true;
    }
    return false;
}

/* A spool that cannot be read has no sample yet, or is the daemon's to set aside and report. */
static int add_spools(Plan *plan)
{
    const Selection *selection = plan->selection;
    for (size_t i = 0; i < selection->spools.count; i++) {
        SpoolSummary spool;
        if (spool_summarize(selection->spools.items[i], &spool, NULL) < 0 ||
            spool.complete_ns == spool.start_ns)
            continue;
        Span span = {spool.start_ns, spool.complete_ns};
        if (!spans_overlap(span, selected_span(selection)))
            TRY(span_list_add(&plan->list.outside, span));
        else if (!is_stored(plan, &spool))
            TRY(VEC_PUSH(&plan->inputs,
                         (Input){INPUT_SPOOL, i, spool.start_ns / NS_PER_S, "the window under way",
                                 .fd = -1, .complete_ns = spool.complete_ns}));
    }
    return 0;
}

static int compare_inputs(const void *left, const void *right)
{
    const Input *a = left, *b = right;
    return COMPARE(a->start_s, b->start_s) ?: COMPARE(a->kind, b->kind)
                                           ?: COMPARE(a->position, b->position);
}

/* Returns false if one has been pruned. Any other failure shows again when the file is read. */
static bool open_oldest_files(Plan *plan)
{
    size_t count = 0;
    VEC_FOREACH (input, &plan->inputs) {
        if (input->kind != INPUT_FILE || count++ >= OPEN_FILES_MAX)
            continue;
        int fd = snapshot_file_open(&plan->list.files.items[input->position], NULL);
        if (fd == -ENOENT)
            return false;
        input->fd = MAX(fd, -1);
    }
    return true;
}

static int choose_inputs(Plan *plan, ReadObserver *observer, Error *error)
{
    CLEANUP(planner_deinit) Planner planner = {.plan = plan, .observer = observer};
    TRY(file_list_find(plan->selection, observer, &plan->list, error));
    TRY(text_list_add_all(&plan->damaged, &plan->list.unreadable));
    TRY(VEC_EXTEND(&planner.taken, plan->list.files.count));
    TRY(open_history(&planner, error));
    for (size_t i = 0; i < part_count(plan); i++)
        TRY(choose_part_or_files(&planner, i));
    TRY(add_other_files(&planner));
    TRY(add_spools(plan));
    VEC_SORT(&plan->inputs, compare_inputs);
    return 0;
}

int plan_make(const Selection *selection, ReadObserver *observer, Plan *plan, Error *error)
{
    for (int attempt = 1;; attempt++) {
        plan->selection = selection;
        TRY(choose_inputs(plan, observer, error));
        if (!plan->history || open_oldest_files(plan) || attempt == ATTEMPTS_MAX)
            return 0;
        plan_deinit(plan);
    }
}

int plan_load(const Plan *plan, const Input *input, Profile *profile, Error *error)
{
    if (input->kind == INPUT_PART)
        return history_load(input->history, input->position, profile, error);
    if (input->kind == INPUT_SPOOL)
        return spool_load(plan->selection->spools.items[input->position], profile, error);

    const SnapshotFile *file = &plan->list.files.items[input->position];
    AUTO_CLOSE int opened = -1;
    if (input->fd < 0)
        opened = TRY(snapshot_file_open(file, error));
    int fd = input->fd < 0 ? opened : input->fd;
    if (file->in_folder || plan->selection->files_only)
        return plan->selection->metadata_only ? xml_read_header(fd, profile, error)
                                              : xml_read(fd, profile, error);
    Wanted wanted = {&plan->selection->labels, &plan->selection->events};
    int r = read_any_format(fd, wanted, profile, error);
    return r == INPUT_IS_PERF_DATA ? foreign_explain_perf_data(file->path, r, error) : r;
}

int plan_is_repeat(Plan *plan, const Profile *profile)
{
    if (lacks_is_foreign(profile->lacks))
        return 0; /* without a host and times, equal totals do not make it a copy */
    uint64_t fingerprint = profile_fingerprint(profile);
    return map_get(&plan->counted, fingerprint) ? 1 : map_put(&plan->counted, fingerprint, plan);
}

static bool is_host_of_sums(void *context, const char *host)
{
    const HistoryPart *sums = context;
    return text_equal(host, sums->host);
}

static bool lies_under(const HistoryPart *part, const HistoryPart *sums)
{
    size_t shared = 0;
    for (size_t i = 0; i < part->window_count; i++)
        for (size_t j = 0; j < sums->window_count; j++)
            shared += part->windows[i].fingerprint == sums->windows[j].fingerprint;
    return shared == part->window_count;
}

/* Appends the windows and steps that the sums were made of, and returns how many. */
static int add_parts_under(Plan *plan, const HistoryPart *sums, InputList *out)
{
    HistoryQuery query = {
        .span = sums->span, .wants_host = is_host_of_sums, .context = (void *)sums};
    history_reader_free(TAKE(plan->under_sums));
    int r = history_reader_open(buffer_text(&plan->selection->history_folder), &query,
                                &plan->under_sums, NULL);
    if (r < 0)
        return r == -ENOMEM ? r : 0;
    size_t first = out->count;
    for (size_t i = 0; i < history_part_count(plan->under_sums); i++)
        if (lies_under(history_part(plan->under_sums, i), sums))
            TRY(add_part(plan->under_sums, i, false, out));
    return (int)(out->count - first);
}

int plan_substitute(Plan *plan, const Input *input, InputList *out)
{
    if (input->kind != INPUT_PART)
        return input->substitute > 0 ? add_part(plan->history, input->substitute - 1, false, out)
                                     : 0;

    const HistoryPart *part = part_of(input);
    CLEANUP(part_files_deinit) PartFiles files = {0};
    TRY(find_part_files(plan, part, &files));
    if (part->is_sums && !files.complete && TRY(add_parts_under(plan, part, out)) > 0)
        return 0;
    for (size_t i = 0; i < part->window_count; i++)
        map_remove(&plan->counted, part->windows[i].fingerprint);
    VEC_FOREACH (file, &files.selected)
        TRY(VEC_PUSH(out, input_of_file(plan, *file)));
    return 0;
}

size_t plan_count_windows(const Input *input, const Profile *selected)
{
    if (input->kind != INPUT_PART)
        return input->kind == INPUT_FILE;

    const HistoryPart *part = part_of(input);
    size_t count = 0;
    for (size_t i = 0; i < part->window_count; i++) {
        bool found = false;
        for (size_t j = 0; !found && j < selected->sources.count; j++) {
            const Source *source = &selected->sources.items[j];
            found = spans_overlap(part->windows[i].span, (Span){source->start_ns, source->end_ns});
        }
        count += found;
    }
    return MAX(count, 1);
}

int plan_add_other_spans(const Plan *plan, SpanList *spans)
{
    VEC_FOREACH (span, &plan->list.outside)
        TRY(span_list_add(spans, *span));
    VEC_FOREACH (span, &plan->list.of_other_hosts)
        TRY(span_list_add(spans, *span));
    const char *folder = buffer_text(&plan->selection->history_folder);
    return plan->history && history_spans(folder, spans, NULL) == -ENOMEM ? -ENOMEM : 0;
}

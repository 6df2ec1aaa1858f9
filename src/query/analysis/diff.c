#include "query/analysis/diff.h"

#include <sys/stat.h>

#include "common/profile/scripts.h"
#include "export/formats/display-name.h"
#include "query/selection/pieces.h"

enum { FILES_FOR_SCATTER = 4 }; /* fewer files are more likely phases of a run than repeats */

#define PART_MISSING_MIN 0.01 /* of a run; less is the rounding of its span to seconds */

typedef struct SideReader {
    Diff *diff;
    Side side;
    ReadObserver *observer;
    Languages without_languages;
    double seconds; /* in the open batch */
    Error *error;
} SideReader;

static bool same_run(const Run *a, const Run *b)
{
    struct stat x;
    struct stat y;
    if (!a->path || !b->path)
        return !a->path && !b->path && memcmp(&a->span, &b->span, sizeof(Span)) == 0;
    return stat(a->path, &x) == 0 && stat(b->path, &y) == 0 && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

void run_list_drop_repeats(RunList *runs)
{
    size_t kept = 0;
    VEC_FOREACH (candidate, runs) {
        size_t i = 0;
        while (i < kept && !same_run(&runs->items[i], candidate))
            i++;
        if (i == kept)
            runs->items[kept++] = *candidate;
    }
    runs->count = kept;
}

void diff_deinit(Diff *diff)
{
    text_list_deinit(&diff->event);
    comparison_deinit(&diff->comparison);
    verdicts_deinit(&diff->verdicts);
    VEC_DEINIT(&diff->partial_runs);
    for (Side side = BEFORE; side < SIDES; side++) {
        coverage_deinit(&diff->coverages[side]);
        bounded_merge_deinit(&diff->merged[side]);
    }
}

static bool files_are_batches(const SideReader *reader)
{
    const DiffRequest *request = reader->diff->request;
    return request->runs[reader->side].count == 1 && reader->diff->per == PER_SECOND;
}

static void note_languages(Diff *diff, Side side, const Profile *profile)
{
    diff->found[side] |= catalog_languages(&profile->catalog);
    diff->recorded[side] |= diff->found[side];
    VEC_FOREACH (source, &profile->sources)
        diff->recorded[side] |= source->runtimes;
}

static int settle_exposure(Diff *diff, const char *path, const Profile *profile, Error *error)
{
    if (diff->per != PER_SECOND || !(profile->lacks & LACKS_DURATION))
        return 0;
    if (diff->event.count > 0)
        return ERROR(error, -ENODATA,
                     "%s has no duration, so it has no rate; --per-run compares the totals", path);
    diff->per = PER_RUN;
    return 0;
}

static int add_profile(void *context, const char *path, Profile *profile)
{
    SideReader *reader = context;
    Diff *diff = reader->diff;
    TRY(settle_exposure(diff, path, profile, reader->error));
    if (diff->event.count == 0 && profile->events.count > 0) {
        TRY(text_list_add(&diff->event, profile_text(profile, profile->events.items->name)));
        diff->of_time = event_counts_time(profile, profile->events.items);
    }
    note_languages(diff, reader->side, profile);
    TRY(comparison_add(&diff->comparison, reader->side, profile));
    reader->seconds += (double)coverage_sampled_ns(profile) / NS_PER_S;
    if (files_are_batches(reader) && reader->seconds > 0)
        TRY(batches_close(&diff->comparison.batches[reader->side], TAKE(reader->seconds)));
    return diff->request->keep_profiles ? pieces_add(&diff->merged[reader->side], profile) : 0;
}

/* A span is meant to leave out other files, but a file or folder is one run as a whole. */
static uint64_t left_out_ns(const Coverage *coverage, const Run *run)
{
    return coverage->cut_ns + (run->path ? coverage->outside_ns : 0);
}

static int note_if_partial(SideReader *reader, const Run *run, uint64_t outside_ns)
{
    PartialRun part = {reader->side, run, reader->seconds, (double)outside_ns / NS_PER_S, 0};
    if (run->span.start_ns > 0 && run->span.end_ns > 0)
        part.unsampled_seconds =
            MAX((double)(run->span.end_ns - run->span.start_ns) / NS_PER_S - part.seconds, 0.0);
    if (part.left_out_seconds + part.unsampled_seconds <= PART_MISSING_MIN * part.seconds)
        return 0;
    return VEC_PUSH(&reader->diff->partial_runs, part);
}

static int read_run(SideReader *reader, Run *run, Error *error)
{
    Diff *diff = reader->diff;
    Selection selection = diff->request->selection;
    selection.without_languages = reader->without_languages;
    if (run->path) {
        selection.paths = (TextList){.items = &run->path, .count = 1};
        selection.daemon_folder = selection.history_folder = (Buffer){0};
        selection.spools.count = 0;
    }
    selection.since_ns = run->span.start_ns ?: selection.since_ns;
    selection.until_ns = run->span.end_ns ?: selection.until_ns;
    if (diff->event.count > 0)
        selection.events = diff->event;
    selection.event_is_clock = diff->of_time;
    Coverage *coverage = &diff->coverages[reader->side];
    uint64_t earlier_ns = left_out_ns(coverage, run);
    TRY(selection_read(&selection, reader->observer, add_profile, reader, coverage, error));
    if (diff->per != PER_SECOND)
        TRY(note_if_partial(reader, run, left_out_ns(coverage, run) - earlier_ns));

    double seconds = TAKE(reader->seconds);
    if (files_are_batches(reader) || (seconds <= 0 && diff->per == PER_SECOND))
        return 0;
    return batches_close(&diff->comparison.batches[reader->side],
                         diff->per == PER_SECOND ? seconds : run->work);
}

static int read_side(Diff *diff, Side side, Languages without_languages, ReadObserver *observer,
                     Error *error)
{
    const char *name = side_name(side);
    TRY(unmatched_begin(&diff->coverages[side].unmatched, &diff->request->selection));
    diff->merged[side].page_max_bytes = diff->request->page_max_bytes;
    SideReader reader = {diff, side, observer, without_languages, .error = error};
    VEC_FOREACH (run, &diff->request->runs[side]) {
        int r = read_run(&reader, run, error);
        if (r < 0)
            return ERROR(error, r, "%s: %s", name, error_text(error, r));
    }
    Batches *batches = &diff->comparison.batches[side];
    batches->comparable =
        batches->exposures.count >= (files_are_batches(&reader) ? FILES_FOR_SCATTER : 2);
    const Coverage *coverage = &diff->coverages[side];
    if (batches->exposure <= 0 || diff->event.count == 0)
        return ERROR(error, -ENODATA, "%s: nothing was sampled%s", name,
                     coverage_is_all_paused(coverage) ? ", as the recording was paused" : "");
    if (diff->request->by == BY_LINE && coverage->step_seconds > 0)
        return ERROR(error, -ENODATA, "%s: the history keeps no lines of %s; compare --by symbol",
                     name, span_text(coverage->steps.items[0]).text);
    diff->comparison.stalled_shares[side] =
        (double)coverage->stalled_ns / (double)MAX(coverage->source_time_ns, 1);
    if (diff->request->has_gate && diff->comparison.total[side].weight <= 0)
        return ERROR(error, -ENODATA,
                     "%s: no sample matches the selection, so the gate cannot judge", name);
    return 0;
}

/* A new process, host or number of a line only takes over from an old one, and is no rise. */
static bool is_gated(Grouping by, const Change *own)
{
    bool is_transient =
        by == BY_PROCESS || by == BY_THREAD || by == BY_HOST || by == BY_CPU || by == BY_LINE;
    return !is_transient || own->rates[BEFORE] > 0;
}

/* A busy program uses as many cores however slow it is, so in cores its rows count too. */
static void judge_gate(Diff *diff)
{
    const DiffRequest *request = diff->request;
    const size_t runs[SIDES] = {request->runs[BEFORE].count, request->runs[AFTER].count};
    diff->gate =
        gate_judge(request->gate_percent, &diff->verdicts.model, diff->comparison.total, runs);
    if (diff->per != PER_SECOND)
        return;
    VEC_FOREACH (verdict, &diff->verdicts.functions) {
        double largest_percent = diff->gate.rise_percent;
        if (is_gated(request->by, &verdict->own))
            gate_add_row(&diff->gate, &verdict->own);
        if (diff->gate.rise_percent > largest_percent)
            diff->gate_row = verdict;
    }
}

/* A name that another program gave an event need not mean what ours does. */
static int check_units(const Diff *diff, Error *error)
{
    const char *before = diff->coverages[BEFORE].unit, *after = diff->coverages[AFTER].unit;
    if (!before || !after || text_equal(before, after))
        return 0;
    return ERROR(error, -ENODATA, "%s is in %s before and in %s after, which cannot be compared",
                 diff->event.items[0], before, after);
}

static int read_sides(const DiffRequest *request, Languages unrecorded_after,
                      ReadObserver *observer, Diff *diff, Error *error)
{
    *diff = (Diff){.request = request, .per = request->per, .comparison = COMPARISON_EMPTY};
    comparison_group_by(&diff->comparison, request->by);
    TRY(read_side(diff, BEFORE, unrecorded_after, observer, error));
    return read_side(diff, AFTER, ~diff->recorded[BEFORE], observer, error);
}

static bool can_be_read_again(const DiffRequest *request)
{
    for (Side side = BEFORE; side < SIDES; side++)
        VEC_FOREACH (run, &request->runs[side])
            if (run->path && !selection_can_be_read_again(
                                 &(Selection){.paths = {.items = &run->path, .count = 1}}))
                return false;
    return selection_can_be_read_again(&request->selection);
}

int diff_run(const DiffRequest *request, ReadObserver *observer, Diff *diff, Error *error)
{
    TRY(read_sides(request, 0, observer, diff, error));
    Languages unrecorded_after = diff_unrecorded_languages(diff, AFTER);
    if (unrecorded_after != 0 && (diff_compares_code(request) || request->keep_profiles)) {
        if (!can_be_read_again(request))
            return ERROR(error, -ESPIPE,
                         "after: it was recorded without scripts' frames, so the runs must be read "
                         "twice; give files in place of pipes");
        diff_deinit(diff);
        TRY(read_sides(request, unrecorded_after, observer, diff, error));
    }
    TRY(check_units(diff, error));
    diff->comparison.lacks = diff_lacks(diff);
    TRY(comparison_judge(&diff->comparison, &diff->verdicts));
    if (request->has_gate)
        judge_gate(diff);
    return 0;
}

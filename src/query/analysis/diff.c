#include "query/analysis/diff.h"
#include "cli/options/verb.h"
#include "cli/output/file.h"
#include "common/base/clock.h"
#include "export/formats/html.h"
#include "export/formats/naming.h"
#include "query/selection/merge.h"

enum { FILES_FOR_SCATTER = 4 }; /* fewer files of one run are more likely its phases than repeats */

typedef struct Diff {
    const DiffRequest *request;
    Side side; /* that is being read */
    double run_seconds;
    TextList event; /* once the first file has settled it */
    bool of_time;
    Comparison comparison;
    Verdicts verdicts;
    Coverage coverages[SIDES];
    Profile merged[SIDES]; /* for the page alone */
    Merge merges[SIDES];
} Diff;

static void diff_deinit(Diff *diff)
{
    text_list_deinit(&diff->event);
    comparison_deinit(&diff->comparison);
    verdicts_deinit(&diff->verdicts);
    for (Side side = BEFORE; side < SIDES; side++) {
        coverage_deinit(&diff->coverages[side]);
        profile_deinit(&diff->merged[side]);
        merge_deinit(&diff->merges[side]);
    }
}

static bool files_are_batches(const Diff *diff)
{
    return diff->request->runs[diff->side].count == 1 && diff->request->view.per == PER_SECOND;
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile,
                       UNUSED Error *error)
{
    Diff *diff = context;
    if (diff->event.count == 0 && profile->events.count > 0) {
        TRY(text_list_add(&diff->event, profile_text(profile, profile->events.items->name)));
        diff->of_time = event_counts_time(profile, profile->events.items);
    }
    TRY(comparison_add(&diff->comparison, diff->side, profile));
    VEC_FOREACH (source, &profile->sources)
        diff->run_seconds += (double)(source->end_ns - source->start_ns) / NS_PER_S;
    if (files_are_batches(diff))
        TRY(batches_close(&diff->comparison.batches[diff->side], TAKE(diff->run_seconds)));
    return diff->request->html_path ? merge_add(&diff->merges[diff->side], profile) : 0;
}

static int read_run(Diff *diff, Run *run, Error *error)
{
    Selection selection = diff->request->selection;
    if (run->path)
        selection.paths = (TextList){.items = &run->path, .count = 1};
    selection.since_ns = run->span.start_ns ?: selection.since_ns;
    selection.until_ns = run->span.end_ns ?: selection.until_ns;
    if (diff->event.count > 0)
        selection.events = diff->event;
    TRY(selection_visit(&selection, add_profile, diff, &diff->coverages[diff->side], error));

    double seconds = TAKE(diff->run_seconds);
    if (files_are_batches(diff))
        return 0;
    return batches_close(&diff->comparison.batches[diff->side],
                         diff->request->view.per == PER_SECOND ? seconds : run->work);
}

static int read_side(Diff *diff, Side side, Error *error)
{
    const char *name = side == BEFORE ? "before" : "after";
    diff->side = side;
    diff->merges[side].profile = &diff->merged[side];
    VEC_FOREACH (run, &diff->request->runs[side]) {
        int r = read_run(diff, run, error);
        if (r < 0)
            return ERROR(error, r, "%s: %s", name, error_text(error, r));
    }
    Batches *batches = &diff->comparison.batches[side];
    batches->comparable =
        batches->exposures.count >= (files_are_batches(diff) ? FILES_FOR_SCATTER : 2);
    if (batches->exposure <= 0 || diff->event.count == 0)
        return ERROR(error, -ENODATA, "%s: nothing was sampled", name);
    if (diff->request->view.gate.active && diff->comparison.total[side].weight <= 0)
        return ERROR(error, -ENODATA,
                     "%s: no sample matches the selection, so the gate cannot judge", name);
    return 0;
}

static void consider_rise(Gate *gate, const Change *change, const Change *total,
                          const char *culprit)
{
    double percent = 100 * change->difference / total->rates[BEFORE];
    if (change->real && percent > gate->rise_percent) {
        gate->rise_percent = percent;
        gate->culprit = culprit;
        gate->failed = percent > gate->limit_percent;
    }
}

/* A busy program uses as many cores however slow it is, so in cores its functions count too. */
static void judge_gate(const Diff *diff, Gate *gate)
{
    const Change *total = &diff->verdicts.total;
    const CodeIndex *code = &diff->comparison.code;
    consider_rise(gate, total, total, NULL);
    if (diff->request->view.per == PER_SECOND)
        VEC_FOREACH (verdict, &diff->verdicts.functions)
            consider_rise(
                gate, &verdict->own, total,
                code_index_text(
                    code, verdict_unit(&diff->comparison, &diff->verdicts, verdict, 0)->name));
}

static int write_page(const Diff *diff, const char *path, Error *error)
{
    const Batches *batches = diff->comparison.batches;
    HtmlDifference difference = {
        .before = {&diff->merged[BEFORE], 1 / batches[BEFORE].exposure},
        .after = {&diff->merged[AFTER], 1 / batches[AFTER].exposure},
        .event = diff->event.items[0],
        .per = exposure_name(diff->request->view.per),
    };
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(output_file_open(&file, path, 0666, error));
    CLEANUP(outlet_deinit) Outlet outlet = {0};
    int r = outlet_open(&outlet, file.fd, text_ends_with(path, ".gz"));
    if (r >= 0)
        r = html_write_difference(&difference, &outlet);
    if (r >= 0)
        r = outlet_finish(&outlet);
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", path) : output_file_commit(&file, error);
}

static int answer(Diff *diff, DiffView *view, Error *error)
{
    const DiffRequest *request = diff->request;
    for (Side side = BEFORE; side < SIDES; side++) {
        TRY(read_side(diff, side, error));
        view->runs[side] = request->runs[side].count;
    }
    TRY(comparison_judge(&diff->comparison, &diff->verdicts));
    if (view->gate.active)
        judge_gate(diff, &view->gate);
    if (request->html_path)
        TRY(write_page(diff, request->html_path, error));
    if (request->html_path && text_equal(request->html_path, "-"))
        return 0;

    view->comparison = &diff->comparison;
    view->verdicts = &diff->verdicts;
    view->coverages = diff->coverages;
    view->event = diff->event.items[0];
    view->of_time = diff->of_time;
    return request->json ? diff_print_json(view) : diff_print_text(view);
}

int diff_answer(const DiffRequest *request)
{
    CLEANUP(diff_deinit) Diff diff = {.request = request, .comparison = COMPARISON_EMPTY};
    DiffView view = request->view;
    Error error = {0};
    int r = answer(&diff, &view, &error);
    if (r < 0)
        return verb_exit_status(r, &error);
    if (view.gate.failed)
        return EXIT_REGRESSED;
    return coverage_exit_status(&diff.coverages[BEFORE])
               ?: coverage_exit_status(&diff.coverages[AFTER]);
}

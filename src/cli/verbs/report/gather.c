#include "cli/verbs/report/gather.h"

#include "cli/output/progress.h"
#include "common/profile/scripts.h"
#include "query/analysis/first-rows.h"
#include "query/selection/named-functions.h"

/* JSON lists every second for as long as the snapshots are kept by default, and a little more. */
enum { POINTS_DRAWN_MAX = 100000, POINTS_LISTED_MAX = 8 * 24 * 3600 };

enum { ROW_TIMELINES_DEFAULT = 5 };

static void forget_samples(Report *report)
{
    for (size_t i = 0; i < RELATIONS; i++)
        ranking_free(TAKE(report->rankings[i]));
    ranking_free(TAKE(report->stacks));
    timeline_deinit(&report->timeline);
    row_timelines_deinit(&report->row_timelines);
    resource_table_deinit(&report->resources);
    coverage_deinit(&report->coverage);
    report->timeline = (Timeline){0};
    report->row_timelines = (RowTimelines){0};
    report->resources = (ResourceTable){0};
    report->coverage = (Coverage){0};
}

void report_deinit(Report *report)
{
    selection_deinit(&report->selection);
    forget_samples(report);
}

static bool has_row_timelines(const Report *report)
{
    return report->has_timeline && !report->json && !report_has_neighbours(report);
}

static void note_named_functions(Report *report, const Catalog *catalog)
{
    if (catalog_languages(catalog) == 0)
        return;
    named_functions_find(&report->selection, catalog, &report->named);
    report->was_read_as[!selection_hides_runtime(&report->selection, catalog)] = true;
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Report *report = context;
    note_named_functions(report, &profile->catalog);
    for (size_t i = 0; i < RELATIONS; i++)
        if (report->rankings[i])
            TRY(ranking_add(report->rankings[i], profile));
    TRY(resource_table_add(&report->resources, profile));
    if (report->stacks)
        TRY(ranking_add(report->stacks, profile));
    if (report->has_timeline)
        TRY(timeline_add(&report->timeline, profile));
    return has_row_timelines(report)
               ? row_timelines_offer(&report->row_timelines, &report->selection, profile)
               : 0;
}

static int read_samples(Report *report, Error *error)
{
    ReadProgress progress = read_progress_start();
    if (report->selection.needs == NEEDS_SUMS)
        return first_rows_read(&report->selection,
                               (FirstRows){report->view.cumulative, report->view.limit},
                               &progress.observer, &report->rankings[RELATION_NONE],
                               &report->resources, &report->coverage, error);
    for (Relation i = RELATION_NONE; i <= RELATION_CALLEES; i++) {
        if (i != RELATION_NONE && !report->functions[i])
            continue;
        TRY(ranking_new(report->by, NULL, &report->rankings[i]));
        ranking_focus(report->rankings[i], i, report->functions[i]);
        report->rankings[i]->is_pattern =
            i != RELATION_NONE &&
            selection_wanted_function(&report->selection, report->functions[i]).is_pattern;
    }
    if (report->has_tree)
        TRY(ranking_new(BY_STACK, NULL, &report->stacks));
    if (report->selection.paths.count == 0)
        report->timeline.points_max = report->json ? POINTS_LISTED_MAX : POINTS_DRAWN_MAX;
    return selection_read(&report->selection, &progress.observer, add_profile, report,
                          &report->coverage, error);
}

/* Each profile has decided by its own functions, but the rows must be of one kind. */
static int settle_native(Report *report, Error *error)
{
    Selection *selection = &report->selection;
    if (!selection->without_runtime || !report->was_read_as[false] || !report->was_read_as[true] ||
        !selection_can_be_read_again(selection))
        return 0;
    selection->named = report->named;
    forget_samples(report);
    return read_samples(report, error);
}

static int gather_row_timelines(Report *report, Error *error)
{
    size_t limit = report->has_limit ? report->view.limit ?: SIZE_MAX : ROW_TIMELINES_DEFAULT;
    RankedReading reading = {.selection = &report->selection,
                             .coverage = &report->coverage,
                             .ranking = report->rankings[RELATION_NONE],
                             .cumulative = report->view.cumulative,
                             .limit = MIN(limit, (size_t)ROW_TIMELINES_MAX),
                             .points_max =
                                 report->selection.paths.count == 0 ? POINTS_DRAWN_MAX : 0};
    ReadProgress progress = read_progress_start();
    return row_timelines_finish(&report->row_timelines, &reading, &progress.observer, error);
}

int report_gather(Report *report, Error *error)
{
    TRY(read_samples(report, error));
    TRY(settle_native(report, error));
    report->view.duration_ns = coverage_duration_ns(&report->coverage);
    report->view.coverage = &report->coverage;
    resource_table_sort(&report->resources);
    TRY(timeline_finish(&report->timeline, &report->coverage.sampled));
    for (size_t i = RELATION_CALLERS; i < RELATIONS; i++)
        if (report->rankings[i] && report->rankings[i]->focused.samples == 0)
            return code_index_no_such_function(&report->rankings[i]->code, report->functions[i],
                                               error);
    return has_row_timelines(report) ? gather_row_timelines(report, error) : 0;
}

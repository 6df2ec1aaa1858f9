#include "query/analysis/first-rows.h"

#include "query/analysis/omissions.h"

/* One reading finds the functions that matter, and the next has them, unless samples came since. */
enum { ABRIDGED_READINGS_MAX = 2 };

typedef struct Reading {
    Ranking *ranking;
    Omissions omissions;
    ResourceTable *resources;
    Coverage coverage;
} Reading;

static void reading_deinit(Reading *reading)
{
    ranking_freep(&reading->ranking);
    omissions_deinit(&reading->omissions);
    coverage_deinit(&reading->coverage);
}

/* Passes on all but the damage that an earlier reading has named. */
typedef struct Rereader {
    ReadObserver observer;
    ReadObserver *outer;
    const TextList *named;
    ResourceTable *resources; /* of the last reading */
    Selection selection;      /* a shallow copy, but for its `whole_functions` */
} Rereader;

static void rereader_deinit(Rereader *rereader)
{
    VEC_DEINIT(&rereader->selection.whole_functions);
}

static void pass_progress(ReadObserver *observer, size_t done, size_t total)
{
    ReadObserver *outer = ((Rereader *)observer)->outer;
    outer->progress(outer, done, total);
}

static void pass_skipped(ReadObserver *observer, const char *path, int code, const Error *error)
{
    const Rereader *rereader = (Rereader *)observer;
    VEC_FOREACH (named, rereader->named)
        if (text_equal(*named, path))
            return;
    rereader->outer->skipped(rereader->outer, path, code, error);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Reading *reading = context;
    TRY(omissions_add(&reading->omissions, profile));
    TRY(resource_table_add(reading->resources, profile));
    return ranking_add(reading->ranking, profile);
}

/* Replaces the ranking and the coverage, even on a failure. Returns a Verdict. */
static int read_once(Rereader *rereader, FirstRows rows, Ranking **ranking, Coverage *coverage,
                     Error *error)
{
    ranking_free(TAKE(*ranking));
    resource_table_deinit(rereader->resources);
    *rereader->resources = (ResourceTable){0};
    CLEANUP(reading_deinit) Reading reading = {.resources = rereader->resources};
    TRY(ranking_new(BY_SYMBOL, NULL, &reading.ranking));
    int r = selection_read(&rereader->selection, &rereader->observer, add_profile, &reading,
                           &reading.coverage, error);
    coverage_deinit(coverage);
    *coverage = TAKE(reading.coverage);
    *ranking = TAKE(reading.ranking);
    TRY(r);
    return omissions_judge(&reading.omissions, *ranking, rows.cumulative, rows.limit,
                           &rereader->selection.whole_functions);
}

int first_rows_read(const Selection *selection, FirstRows rows, ReadObserver *observer,
                    Ranking **out, ResourceTable *resources, Coverage *coverage, Error *error)
{
    CLEANUP(rereader_deinit)
    Rereader rereader = {
        {pass_progress, pass_skipped}, observer, &coverage->damaged, resources, *selection};
    rereader.selection.whole_functions = (FunctionList){0};

    /* A file that was named may be a pipe, which cannot be read again. */
    bool may_abridge =
        rows.limit > 0 && selection_takes_all_programs(selection) && selection->paths.count == 0;
    rereader.selection.needs = NEEDS_COMMON_SUMS;
    for (int i = 0; may_abridge && i < ABRIDGED_READINGS_MAX; i++) {
        Verdict verdict = TRY(read_once(&rereader, rows, out, coverage, error));
        if (verdict == VERDICT_EXACT)
            return 0;
        may_abridge = verdict == VERDICT_NEEDS_FUNCTIONS;
    }
    rereader.selection.needs = NEEDS_SUMS;
    TRY(read_once(&rereader, rows, out, coverage, error));
    return 0;
}
